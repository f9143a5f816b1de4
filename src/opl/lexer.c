#include "opl/lexer.h"

#include "base/encoding.h"
#include "base/utf8.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

/* The plan's text has a terminator, so these loops may look one byte past its end. */
static const char *skip_digits(const char *at)
{
    while (is_digit(*at))
        at++;
    return at;
}

static const char *skip_word(const char *at)
{
    while (is_letter(*at) || is_digit(*at))
        at++;
    return at;
}

static uint32_t offset_of(const opl_compiler *compiler, const char *at)
{
    return (uint32_t)(at - compiler->plan->text.ptr);
}

static const char *skip_space(opl_compiler *compiler, const char *at, const char *end)
{
    for (;;) {
        if (*at == ' ' || *at == '\t' || *at == '\n' || *at == '\r') {
            at++;
        } else if (at[0] == '/' && at[1] == '/') {
            compiler->plan->has_line_comment = true;
            while (at < end && !weir_is_line_break(*at))
                at++;
        } else if (at[0] == '/' && at[1] == '*') {
            const char *close = memmem(at + 2, end - (at + 2), "*/", 2);
            if (close == NULL) {
                weir_opl_refuse(compiler, offset_of(compiler, at), "this comment is never closed");
                return end;
            }
            at = close + 2;
        } else {
            return at;
        }
    }
}

static const char *scan_number(const char *at, opl_token *token)
{
    token->kind = OPL_TOKEN_INTEGER;
    at = skip_digits(at);
    if (at[0] == '.' && is_digit(at[1])) {
        token->kind = OPL_TOKEN_DOUBLE;
        at = skip_digits(at + 1);
    }
    if (*at == 'e' || *at == 'E') {
        const char *digits = at + 1 + (at[1] == '+' || at[1] == '-');
        if (is_digit(*digits)) {
            token->kind = OPL_TOKEN_DOUBLE;
            at = skip_digits(digits);
        }
    }
    return at;
}

/* The value of the \uXXXX at `at`, or -1. */
static int32_t code_unit(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u') return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        int digit = weir_hex_digit(at[i]);
        if (digit < 0) return -1;
        unit = unit << 4 | digit;
    }
    return unit;
}

/* Decodes the escape at `at` and returns what follows it, or NULL if it is not one. */
static const char *decode_escape(const char *at, bool pattern, char **out)
{
    static const char written[] = "\\\"'nrt", meant[] = "\\\"'\n\r\t";
    const char *simple = memchr(written, at[1], sizeof written - 1);
    if (simple != NULL) {
        *(*out)++ = meant[simple - written];
        return at + 2;
    }

    int32_t code = code_unit(at);
    if (code >= 0xd800 && code <= 0xdfff) {
        int32_t low = code_unit(at + 6);
        if (code >= 0xdc00 || low < 0xdc00 || low > 0xdfff) return NULL;
        *out = weir_utf8_put(*out, 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00));
        return at + 12;
    }
    if (code >= 0) {
        *out = weir_utf8_put(*out, code);
        return at + 6;
    }
    if (!pattern) return NULL;
    *(*out)++ = at[0];
    *(*out)++ = at[1];
    return at + 2;
}

/* `at` is the opening quote. In a pattern, a backslash that starts no escape stays as it is. */
static const char *scan_string(opl_compiler *compiler, const char *at, const char *end,
                               bool pattern, opl_token *token)
{
    const char *close = at + 1;
    while (close < end && *close != *at)
        close += *close == '\\' && close + 1 < end ? 2 : 1;
    if (close == end) {
        weir_opl_refuse(compiler, token->offset, "this string is never closed");
        return end;
    }

    char *content = weir_opl_new(compiler, close - at, 1), *out = content;
    if (content == NULL) return end;
    for (at++; at < close;) {
        if (*at != '\\') {
            *out++ = *at++;
            continue;
        }
        const char *next = decode_escape(at, pattern, &out);
        if (next == NULL) {
            weir_opl_refuse(compiler, offset_of(compiler, at),
                            "the escapes are \\\\ \\\" \\' \\n \\r \\t and \\uXXXX; for a pattern, "
                            "write r\"...\"");
            return end;
        }
        at = next;
    }
    token->kind = OPL_TOKEN_STRING;
    token->content = (weir_str){content, out - content};
    return close + 1;
}

static const char *scan_symbol(opl_compiler *compiler, const char *at, opl_token *token)
{
    static const char *const pairs[] = {"==", "!=", "<=", ">=", "=~", "!~", "&&", "||"};
    static const char singles[] = "|,.;=<>!+-*/%()[]{}";

    token->kind = OPL_TOKEN_SYMBOL;
    for (size_t i = 0; i < WEIR_COUNT_OF(pairs); i++)
        if (at[0] == pairs[i][0] && at[1] == pairs[i][1]) return at + 2;
    if (memchr(singles, *at, sizeof singles - 1) == NULL) {
        bool curly = strncmp(at, "\xe2\x80", 2) == 0 && ((uint8_t)at[2] & 0xf8) == 0x98;
        weir_opl_refuse(compiler, token->offset, "this character has no meaning here%s",
                        curly ? "; use straight quotes" : "");
    }
    return at + 1;
}

opl_token weir_opl_token_at(opl_compiler *compiler, uint32_t offset)
{
    weir_str text = compiler->plan->text;
    const char *end = text.ptr + text.len;
    const char *start = skip_space(compiler, text.ptr + offset, end), *at = start;
    opl_token token = {.kind = OPL_TOKEN_END, .offset = offset_of(compiler, start)};

    if (at == end) {
        token.offset = offset; /* A caret is of more use right after the last token. */
    } else if (*at == '"' || *at == '\'') {
        at = scan_string(compiler, at, end, false, &token);
    } else if (*at == 'r' && (at[1] == '"' || at[1] == '\'')) {
        at = scan_string(compiler, at + 1, end, true, &token);
    } else if (is_letter(*at)) {
        token.kind = OPL_TOKEN_WORD;
        at = skip_word(at);
        if (strncmp(start, "project-", 8) == 0) at = skip_word(at + 1);
    } else if (is_digit(*at) || (*at == '.' && is_digit(at[1]))) {
        at = scan_number(at, &token);
    } else {
        at = scan_symbol(compiler, at, &token);
    }

    token.text = (weir_str){start, at - start};
    if (compiler->status != WEIR_OK) token.kind = OPL_TOKEN_END;
    return token;
}
