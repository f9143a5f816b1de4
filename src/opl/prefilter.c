#include "opl/prefilter.h"

/* One item of a pattern, which is `known` if it matches exactly one byte within a range. */
typedef struct opl_atom {
    bool known, ascii_only;
    uint8_t low, high;
} opl_atom;

typedef struct opl_scan {
    const char *at, *end;
    bool unsure;
    opl_atom run[WEIR_WINDOW_BYTES]; /* The last few bytes, which every match has side by side. */
    size_t run_length;
    opl_prefilter best;
    unsigned best_rarity;
} opl_scan;

static bool is_in(char c, const char *set)
{
    return c != '\0' && strchr(set, c) != NULL;
}

static bool is_alphanumeric(char c)
{
    return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static char peek(const opl_scan *scan, size_t ahead)
{
    return ahead < (size_t)(scan->end - scan->at) ? scan->at[ahead] : '\0';
}

static opl_atom byte_atom(char byte)
{
    return (opl_atom){(uint8_t)byte < 0x80, false, (uint8_t)byte, (uint8_t)byte};
}

/* After a backslash. Escapes that take arguments or change how the rest is read make it unsure. */
static opl_atom read_escape(opl_scan *scan)
{
    char c = peek(scan, 0);
    scan->at += scan->at < scan->end;
    if (c == 'd') return (opl_atom){true, true, '0', '9'};
    if (!is_alphanumeric(c)) return byte_atom(c);
    scan->unsure |= !is_in(c, "DsSwWbBAzZnrt");
    return (opl_atom){0};
}

/* After "[". The class becomes the smallest range that covers it. */
static opl_atom read_class(opl_scan *scan)
{
    opl_atom range = {peek(scan, 0) != '^', false, UINT8_MAX, 0};
    scan->at += !range.known;
    bool can_start_range = false;
    for (bool first = true; scan->at < scan->end && !scan->unsure; first = false) {
        char c = *scan->at++;
        if (c == ']' && !first) break;
        scan->unsure |= c == '[';
        /* The ends of a range cover it. A hyphen anywhere else is a member. */
        if (c == '-' && can_start_range && peek(scan, 0) != ']') {
            can_start_range = false;
            c = *scan->at++;
            scan->unsure |= c == '[';
        } else {
            can_start_range = true;
        }
        opl_atom member = c == '\\' ? read_escape(scan) : byte_atom(c);
        range.known &= member.known;
        range.ascii_only |= member.ascii_only;
        range.low = WEIR_MIN(range.low, member.low);
        range.high = WEIR_MAX(range.high, member.high);
    }
    return range;
}

/* After "(". What is inside a group is not used, but it must not set options or hold a verb. */
static void skip_group(opl_scan *scan)
{
    for (size_t depth = 1, opened = 1; depth > 0 && scan->at < scan->end && !scan->unsure;) {
        if (opened)
            scan->unsure |=
                peek(scan, 0) == '*' || (peek(scan, 0) == '?' && !is_in(peek(scan, 1), ":<P=!"));
        char c = *scan->at++;
        if (c == '\\') read_escape(scan);
        if (c == '[') read_class(scan);
        opened = c == '(';
        depth = depth + opened - (c == ')');
    }
}

static opl_atom read_atom(opl_scan *scan)
{
    char c = *scan->at++;
    if (c == '\\') return read_escape(scan);
    if (c == '[') return read_class(scan);
    if (c == '(') skip_group(scan);
    scan->unsure |= is_in(c, "|{");
    return is_in(c, "(.^$") ? (opl_atom){0} : byte_atom(c);
}

/* Reads any quantifier. Returns the least number of repeats, and whether there can be more. */
static unsigned read_quantifier(opl_scan *scan, bool *more)
{
    char c = peek(scan, 0);
    unsigned least = !is_in(c, "*?{");
    *more = is_in(c, "*+?{");
    if (!*more) return least;
    scan->at++;
    if (c == '{') {
        scan->unsure |= !is_in(peek(scan, 0), "0123456789");
        for (; is_in(peek(scan, 0), "0123456789"); scan->at++)
            least = WEIR_MIN(least * 10 + (*scan->at - '0'), (unsigned)WEIR_WINDOW_BYTES);
        *more = peek(scan, 0) == ',' || least == WEIR_WINDOW_BYTES;
        for (scan->at += peek(scan, 0) == ','; is_in(peek(scan, 0), "0123456789");)
            scan->at++;
        scan->unsure |= peek(scan, 0) != '}';
        scan->at += !scan->unsure;
    }
    scan->at += is_in(peek(scan, 0), "?+");
    return least;
}

/* A guess at how seldom text has such a byte, in bits. */
static unsigned rarity(opl_atom atom)
{
    unsigned width = atom.high - atom.low + 1U;
    if (width > 1) return width <= 10 ? 2 : width <= 26;
    return is_in((char)atom.low, " etaoinsr0") ? 4 : 6;
}

static void extend_run(opl_scan *scan, opl_atom atom)
{
    if (scan->run_length == WEIR_WINDOW_BYTES)
        memmove(scan->run, scan->run + 1, --scan->run_length * sizeof atom);
    scan->run[scan->run_length++] = atom;

    opl_prefilter candidate = {.window.length = (uint8_t)scan->run_length};
    unsigned total = 0;
    for (size_t i = 0; i < scan->run_length; i++) {
        candidate.window.low[i] = scan->run[i].low;
        candidate.window.high[i] = scan->run[i].high;
        candidate.ascii_only |= scan->run[i].ascii_only;
        total += rarity(scan->run[i]);
    }
    if (total > scan->best_rarity) {
        scan->best = candidate;
        scan->best_rarity = total;
    }
}

opl_prefilter weir_opl_prefilter_for(weir_str pattern)
{
    enum { USELESS_RARITY = 5 };
    opl_scan scan = {pattern.ptr, pattern.ptr + pattern.len, .best_rarity = USELESS_RARITY};
    while (scan.at < scan.end && !scan.unsure) {
        bool more;
        opl_atom atom = read_atom(&scan);
        unsigned least = read_quantifier(&scan, &more);
        if (!atom.known) least = 0;

        /* If the count varies, the first repeats follow what came before, and the last ones
         * precede what comes next, but nothing spans them. */
        for (unsigned i = 0; i < least; i++)
            extend_run(&scan, atom);
        if (atom.known && !more) continue;
        scan.run_length = 0;
        for (unsigned i = 0; i < least; i++)
            extend_run(&scan, atom);
    }
    return scan.unsure ? (opl_prefilter){0} : scan.best;
}
