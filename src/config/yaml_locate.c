/* Finds a character of a scalar's value in the file. Folding and indentation only ever change white
 * space, so the n-th visible character of the value is the n-th visible character of its source,
 * once quotes and escapes are allowed for. */
#include "config/text.h"

static bool at_blank(weir_str text)
{
    return text.ptr[0] == ' ' || text.ptr[0] == '\t' || weir_text_break_length(text) > 0;
}

static void advance_by(weir_text_cursor *cursor, size_t characters)
{
    for (size_t i = 0; i < characters && cursor->rest.len > 0; i++)
        weir_text_advance(cursor);
}

/* Passes the anchor, the tag and the opening quote or block header. Returns the quote, or 0. */
static char pass_opening(weir_text_cursor *source)
{
    while (source->rest.len > 0 && strchr("&!", source->rest.ptr[0]) != NULL) {
        while (source->rest.len > 0 && !at_blank(source->rest))
            weir_text_advance(source);
        while (source->rest.len > 0 && at_blank(source->rest))
            weir_text_advance(source);
    }
    if (source->rest.len == 0) return 0;
    char first = source->rest.ptr[0];
    if (first == '|' || first == '>') weir_text_seek(source, source->position.line + 1, 1);
    if (first != '"' && first != '\'') return 0;
    weir_text_advance(source);
    return first;
}

/* Passes what stands for one character of the value, and says whether that is visible. */
static bool pass_character(weir_text_cursor *source, char quote)
{
    weir_str rest = source->rest;
    if (quote != '"' || rest.ptr[0] != '\\' || rest.len < 2) {
        advance_by(source, quote == '\'' && rest.ptr[0] == '\'' ? 2 : 1);
        return !at_blank(rest);
    }
    char code = rest.ptr[1];
    advance_by(source, 2 + (code == 'x' ? 2 : code == 'u' ? 4 : code == 'U' ? 8 : 0));
    return strchr("ntrNLP", code) == NULL && !at_blank(weir_str_skip(rest, 1));
}

/* How many bytes of the value precede a line and column in it. */
static size_t offset_of(weir_str text, uint32_t line, uint32_t column)
{
    size_t at = 0;
    for (; at < text.len && line > 1; at++)
        line -= weir_str_ends_line_at(text, at);
    for (; at < text.len && !weir_is_line_break(text.ptr[at]) && column > 1; column--) {
        do
            at++;
        while (at < text.len && (text.ptr[at] & 0xC0) == 0x80);
    }
    return at;
}

weir_position weir_yaml_locate(const weir_yaml *scalar, uint32_t line, uint32_t column)
{
    if (scalar->text == NULL || scalar->source.len == 0) return scalar->position;
    size_t offset = offset_of(weir_str_of(scalar->text), line, column);
    const char *written = scalar->text;
    if (scalar->unexpanded != NULL) {
        written = scalar->unexpanded;
        size_t same = 0;
        while (same < offset && written[same] == scalar->text[same])
            same++;
        offset = same;
    }

    size_t visible = 0;
    for (weir_text_cursor value = {{written, offset}}; value.rest.len > 0;)
        visible += pass_character(&value, 0);

    weir_text_cursor source = {scalar->source, scalar->position};
    char quote = pass_opening(&source);
    while (visible > 0 && source.rest.len > 0)
        visible -= pass_character(&source, quote);

    /* This is just past the visible character before, which is the place for a blank or the end. */
    weir_position position = source.position;
    if (written[offset] == '\0' || at_blank(weir_str_of(written + offset))) return position;
    while (source.rest.len > 0 && !pass_character(&source, quote))
        position = source.position;
    return position;
}
