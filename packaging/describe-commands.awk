# Reads the --help of `weir`, which is command 0, and then of each subcommand.

function replace(text, from, to,    at, done) {
    for (done = ""; (at = index(text, from)) > 0; text = substr(text, at + length(from)))
        done = done substr(text, 1, at - 1) to
    return done text
}
function roff(text) { return "\\&" replace(replace(text, "\\", "\\e"), "-", "\\-") }
function quote(text) { return "'" replace(text, "'", "'\\''") "'" }

BEGIN { last = -1 }

/^Usage: / {
    last++
    name[last] = last > 0 ? $3 : ""
    usage[last] = substr($0, length("Usage: ") + 1)
    for (i = last > 0 ? 4 : 3; i <= NF; i++)  # An operand in lower case is typed as it stands.
        if ($i ~ /^[a-z][a-z|-]*$/) verbs[last] = replace($i, "|", " ")
    part = "description"
    next
}
/^Other commands/ { part = "commands"; next }
/^Options:/ { part = "flags"; next }
/^$/ { next }
part == "description" { description[last] = description[last] roff($0) "\n" }
part == "commands" && /^  weir / { listed = $2; names = names " " $2; next }
part == "commands" { summary[listed] = substr($0, 7) }
part == "flags" && /^  -/ {
    owner[++flags] = last
    heading[flags] = substr($0, 3)
    i = $1 ~ /,$/ ? 2 : 1
    short[flags] = i == 2 ? substr($1, 2, 1) : ""
    long[flags] = substr($i, 3)
    value[flags] = $(i + 1)
    if (value[flags] ~ /^[a-z]/) choices[flags] = replace(value[flags], "|", " ")
    next
}
part == "flags" { help[flags] = substr($0, 7) }

function write_manual(out,    c, f) {
    print ".TH WEIR 1 \"\" \"" version "\"\n.SH NAME\nweir \\- OpenTelemetry pipeline engine" > out
    print ".SH SYNOPSIS\n.nf" > out
    for (c = 0; c <= last; c++) print roff(usage[c]) > out
    print ".fi" > out
    for (c = 0; c <= last; c++) {
        printf "%s\n%s", c == 0 ? ".SH DESCRIPTION" : ".SH WEIR " toupper(name[c]), description[c] > out
        for (f = 1; f <= flags; f++)
            if (owner[f] == c) print ".TP\n\\fB" roff(heading[f]) "\\fR\n" roff(help[f]) > out
    }
    print ".SH EXIT STATUS\n0 for success, 1 for a failure, and 2 for a mistake on the command line." > out
    print ".SH SEE ALSO\n\\fBweir components\\fR prints the keys of each node type." > out
    print "The rest of the manual is in share/doc/weir, under the installation's prefix." > out
}

# Where nothing is offered, bash completes a file's name.
function write_bash(out,    c, f, all) {
    print "_weir() {\n    local word=$2 command= words=" > out
    print "    ((COMP_CWORD > 1)) && [[ ${COMP_WORDS[1]} != -* ]] && command=${COMP_WORDS[1]}" > out
    print "    case $command:$3:$word in" > out
    for (c = 0; c <= last; c++) {
        all = ""
        for (f = 1; f <= flags; f++) {
            if (owner[f] != c) continue
            all = all " --" long[f]
            if (choices[f] != "") print "    " name[c] ":--" long[f] ":*) words=" quote(choices[f]) " ;;" > out
        }
        print "    " name[c] ":*:-*) words=" quote(all) " ;;" > out
        if (verbs[c] != "") print "    " name[c] ":" name[c] ":*) words=" quote(verbs[c]) " ;;" > out
    }
    print "    *) ((COMP_CWORD == 1)) && words=" quote(names) " ;;\n    esac" > out
    print "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n}" > out
    print "complete -o default -F _weir weir" > out
}

function zsh_flag(f,    text, action) {
    text = replace(replace(replace(help[f], "\\", "\\\\"), "[", "\\["), "]", "\\]")
    action = choices[f] != "" ? ":choice:(" choices[f] ")" : value[f] != "" ? ":" value[f] ":_default" : ""
    return (short[f] != "" ? "{-" short[f] ",--" long[f] "}" : "--" long[f]) quote("[" text "]" action)
}

function write_zsh(out,    c, f) {
    print "#compdef weir\nlocal command=\nlocal -a commands=(" > out
    for (c = 1; c <= last; c++) print "    " quote(name[c] ":" summary[name[c]]) > out
    print ")\nif [[ CURRENT -eq 2 && $words[2] != -* ]]; then\n    _describe command commands\n    return" > out
    print "elif [[ $words[2] != -* ]]; then\n    command=$words[2]\n    shift words\n    ((CURRENT--))\nfi" > out
    print "case $command in" > out
    for (c = 0; c <= last; c++) {
        printf "%s) _arguments", quote(name[c]) > out
        for (f = 1; f <= flags; f++)
            if (owner[f] == c) printf " \\\n    %s", zsh_flag(f) > out
        if (verbs[c] != "") printf " %s", quote("1:action:(" verbs[c] ")") > out
        print (c > 0 ? " '*:file:_files'" : "") " ;;" > out
    }
    print "esac" > out
}

function write_fish(out,    c, f, line) {
    for (c = 1; c <= last; c++) {
        print "complete -c weir -n __fish_is_first_arg -f -a " name[c] " -d " quote(summary[name[c]]) > out
        if (verbs[c] != "")
            print "complete -c weir -n " quote("__fish_seen_subcommand_from " name[c]) " -a " quote(verbs[c]) > out
    }
    for (f = 1; f <= flags; f++) {
        line = "complete -c weir -n "
        line = line quote(owner[f] == 0 ? "not __fish_seen_subcommand_from" names : "__fish_seen_subcommand_from " name[owner[f]])
        line = line (short[f] != "" ? " -s " short[f] : "") " -l " long[f]
        line = line (choices[f] != "" ? " -x -a " quote(choices[f]) : value[f] != "" ? " -r" : "")
        print line " -d " quote(replace(help[f], "\\", "\\\\")) > out
    }
}

END {
    write_manual("weir.1")
    write_bash("weir.bash")
    write_zsh("_weir")
    write_fish("weir.fish")
}
