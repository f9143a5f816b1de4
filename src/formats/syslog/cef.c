/* The Common Event Format: CEF:version|six fields|key=value key=value. A value may hold spaces, so
 * it ends only where the next key begins. */
#include "formats/syslog/message.h"

static bool is_key_byte(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '-' || c == '.';
}

/* The length of the key that starts `text`, or 0 if no "key=" does. */
static size_t key_length(weir_str text)
{
    size_t at = 0;
    while (at < text.len && is_key_byte(text.ptr[at]))
        at++;
    return at < text.len && text.ptr[at] == '=' ? at : 0;
}

/* Takes what precedes the next word that starts with a key. */
static weir_str cut_at_key(weir_str *rest)
{
    weir_str whole = *rest;
    do
        weir_str_cut(rest, ' ');
    while (rest->len > 0 && key_length(*rest) == 0);
    weir_str before = weir_str_head(whole, whole.len - rest->len);
    while (rest->len > 0 && weir_str_ends_with(before, WEIR_STR(" ")))
        before.len--;
    return before;
}

bool weir_cef_parse(weir_str text, weir_cef *out)
{
    weir_str prefix = WEIR_STR("CEF:"), version;
    if (!weir_str_starts_with(text, prefix)) return false;
    weir_str rest = weir_str_skip(text, prefix.len);
    bool more = weir_syslog_cut_escaped(&rest, '|', &version);
    version = weir_str_trim(version);
    weir_str major = weir_str_cut(&version, '.');
    if (!weir_str_is(major, "0") && !weir_str_is(major, "1")) return false;
    out->version = major.ptr[0] - '0';
    for (size_t i = 0; i < WEIR_CEF_HEADER_FIELDS; i++) {
        if (!more) return false;
        more = weir_syslog_cut_escaped(&rest, '|', &out->fields[i]);
    }
    out->has_stray_text = key_length(rest) == 0 && weir_str_trim(cut_at_key(&rest)).len > 0;
    out->extensions = rest;
    return true;
}

bool weir_cef_next_extension(weir_str *rest, weir_syslog_parameter *parameter)
{
    if (rest->len == 0) return false;
    parameter->name = weir_str_cut(rest, '=');
    parameter->value = cut_at_key(rest);
    return true;
}
