/* Functions of strings. Those that count or change characters let bytes that are not UTF-8 through
 * as they are, one character each. A result is a part of its argument wherever it can be. */
#include "base/bytes.h"
#include "base/encoding.h"
#include "base/kernels.h"
#include "base/utf8.h"
#include "opl/functions.h"

#include <utf8proc.h>

enum { LOWER, UPPER };
enum { LEFT, RIGHT };
enum { SHARP_S = 0xdf };

/* Takes the first character of `*text`, which is not empty. A stray byte gives minus its value. */
static int32_t take_character(weir_str *text)
{
    int32_t character = (uint8_t)text->ptr[0];
    utf8proc_ssize_t length = 1;
    if (character >= 0x80) {
        length = utf8proc_iterate((const uint8_t *)text->ptr, (ptrdiff_t)text->len, &character);
        if (length < 0) character = -(uint8_t)text->ptr[0];
    }
    *text = weir_str_skip(*text, length > 0 ? length : 1);
    return character;
}

size_t weir_opl_skip_characters(weir_str text, uint64_t count)
{
    weir_str rest = text;
    for (; count > 0 && rest.len > 0; count--)
        take_character(&rest);
    return text.len - rest.len;
}

static int32_t change_case(int32_t character, unsigned to)
{
    if (character >= 0x80)
        return to == UPPER ? utf8proc_toupper(character) : utf8proc_tolower(character);
    int32_t first = to == UPPER ? 'a' : 'A';
    return character >= first && character < first + 26 ? character ^ 0x20 : character;
}

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

/* For ASCII. Each sum sets a byte's top bit if the byte has reached one end of the alphabet. */
static uint64_t change_case_of_eight(uint64_t bytes, unsigned to)
{
    unsigned first = to == UPPER ? 'a' : 'A';
    uint64_t letters = (bytes + EACH_BYTE(0x80 - first)) ^ (bytes + EACH_BYTE(0x80 - first - 26));
    return bytes ^ (letters & EACH_BYTE(0x80)) >> 2;
}

bool weir_opl_equal_no_case(weir_str a, weir_str b)
{
    while (a.len > 0 && b.len > 0) {
        int32_t x = take_character(&a), y = take_character(&b);
        if (x != y &&
            change_case(change_case(x, UPPER), LOWER) != change_case(change_case(y, UPPER), LOWER))
            return false;
    }
    return a.len == b.len;
}

static weir_value with_case(opl_call *call, const weir_value *args)
{
    unsigned to = call->expr->function->variant;
    weir_str rest = weir_value_str(args[0]);
    weir_writer *writer = weir_opl_start_writing(call);
    char *start = weir_writer_reserve(writer, 2 * rest.len), *at = start; /* No letter doubles. */
    if (start == NULL) return weir_opl_finish_writing(call, WEIR_TYPE_STRING);

    while (rest.len > 0) {
        if (rest.len >= sizeof(uint64_t) && (weir_load_u64(rest.ptr) & EACH_BYTE(0x80)) == 0) {
            weir_store_u64(at, change_case_of_eight(weir_load_u64(rest.ptr), to));
            at += sizeof(uint64_t);
            rest = weir_str_skip(rest, sizeof(uint64_t));
            continue;
        }
        int32_t character = take_character(&rest);
        if (character < 0x80) {
            *at++ = (char)(character < 0 ? -character : change_case(character, to));
        } else if (character == SHARP_S && to == UPPER) {
            *at++ = 'S';
            *at++ = 'S';
        } else {
            at = weir_utf8_put(at, change_case(character, to));
        }
    }
    writer->len = at - start;
    return weir_opl_finish_writing(call, WEIR_TYPE_STRING);
}

static weir_value contains(WEIR_UNUSED opl_call *call, const weir_value *args)
{
    return opl_boolean(weir_kernels->find(weir_value_str(args[0]), weir_value_str(args[1])) !=
                       WEIR_NOT_FOUND);
}

static weir_value starts_with(WEIR_UNUSED opl_call *call, const weir_value *args)
{
    return opl_boolean(weir_str_starts_with(weir_value_str(args[0]), weir_value_str(args[1])));
}

static weir_value ends_with(WEIR_UNUSED opl_call *call, const weir_value *args)
{
    return opl_boolean(weir_str_ends_with(weir_value_str(args[0]), weir_value_str(args[1])));
}

static weir_value replace(opl_call *call, const weir_value *args)
{
    weir_str rest = weir_value_str(args[0]), from = weir_value_str(args[1]);
    size_t at = from.len > 0 ? weir_kernels->find(rest, from) : WEIR_NOT_FOUND;
    if (at == WEIR_NOT_FOUND) return args[0];

    weir_writer *writer = weir_opl_start_writing(call);
    for (; at != WEIR_NOT_FOUND && !opl_overflowed(writer); at = weir_kernels->find(rest, from)) {
        weir_write(writer, rest.ptr, at);
        weir_write_str(writer, weir_value_str(args[2]));
        rest = weir_str_skip(rest, at + from.len);
    }
    weir_write_str(writer, rest);
    return weir_opl_finish_writing(call, WEIR_TYPE_STRING);
}

static bool is_one_of(int32_t character, weir_str set)
{
    while (set.len > 0)
        if (take_character(&set) == character) return true;
    return false;
}

static weir_value trim(opl_call *call, const weir_value *args)
{
    weir_str text = weir_value_str(args[0]), rest = text;
    weir_str set = call->expr->count > 1 ? weir_value_str(args[1]) : WEIR_STR(" \t\n\r\f\v");
    if (call->expr->function->variant == LEFT) {
        while (rest.len > 0 && is_one_of(take_character(&rest), set))
            text = rest;
        return opl_string(text);
    }

    while (text.len > 0) {
        size_t start = text.len - 1;
        while (start > 0 && text.len - start < WEIR_UTF8_MAX_BYTES &&
               (text.ptr[start] & 0xc0) == 0x80)
            start--;
        rest = weir_str_skip(text, start);
        if (!is_one_of(take_character(&rest), set) || rest.len > 0) break;
        text.len = start;
    }
    return opl_string(text);
}

/* Nulls are left out, with their separators. */
static weir_value join_values(opl_call *call, weir_str separator, const weir_value *values,
                              size_t count)
{
    weir_writer *writer = weir_opl_start_writing(call);
    bool first = true;
    for (size_t i = 0; i < count && !opl_overflowed(writer); i++) {
        if (opl_is(values[i], OPL_NULL)) continue;
        if (!first) weir_write_str(writer, separator);
        weir_opl_write_scalar(writer, values[i]);
        first = false;
    }
    return weir_opl_finish_writing(call, WEIR_TYPE_STRING);
}

static weir_value concat(opl_call *call, const weir_value *args)
{
    return join_values(call, WEIR_STR(""), args, call->expr->count);
}

static weir_value join(opl_call *call, const weir_value *args)
{
    return join_values(call, weir_value_str(args[0]), args + 1, call->expr->count - 1);
}

static weir_value substring(opl_call *call, const weir_value *args)
{
    int64_t start = args[1].word.integer;
    int64_t length = call->expr->count > 2 ? args[2].word.integer : INT64_MAX;
    if (start < 0 || length < 0) return opl_fault(call);
    weir_str text = weir_value_str(args[0]);
    text = weir_str_skip(text, weir_opl_skip_characters(text, start));
    if ((uint64_t)length < text.len) text.len = weir_opl_skip_characters(text, length);
    return opl_string(text);
}

static bool prepare_substring(opl_compiler *compiler, opl_expr *call)
{
    return weir_opl_need_at_least(compiler, call, 1, 0) &&
           weir_opl_need_at_least(compiler, call, 2, 0);
}

static weir_value encode(opl_call *call, const weir_value *args)
{
    weir_str bytes = weir_value_str(args[0]);
    bool hex = args[1].word.ptr[0] == 'h';
    weir_value result;
    char *room = weir_opl_make(call, WEIR_TYPE_STRING,
                               hex ? 2 * bytes.len : weir_base64_size(bytes.len), &result);
    if (room == NULL) return result;
    (hex ? weir_hex_encode : weir_base64_encode)(bytes, room);
    while (result.length > 0 && room[result.length - 1] == '=') /* As in df_engine. */
        result.length--;
    return result;
}

static bool prepare_encode(opl_compiler *compiler, opl_expr *call)
{
    const opl_expr *encoding = call->args[1];
    if (!weir_opl_need_literal(compiler, encoding, "the encoding")) return false;
    weir_suggestion suggestion = {.typed = weir_value_str(encoding->literal)};
    return weir_str_is(suggestion.typed, "hex") || weir_str_is(suggestion.typed, "base64") ||
           weir_opl_refuse_word(compiler, encoding->offset, "there is no encoding", &suggestion,
                                "use \"hex\" or \"base64\"");
}

const opl_function weir_opl_text_functions[] = {
    {"contains", 2, 2, {OPL_STRING}, OPL_BOOL, contains},
    {"starts_with", 2, 2, {OPL_STRING}, OPL_BOOL, starts_with},
    {"ends_with", 2, 2, {OPL_STRING}, OPL_BOOL, ends_with},
    {"lower_case", 1, 1, {OPL_STRING}, OPL_STRING, with_case, .variant = LOWER},
    {"upper_case", 1, 1, {OPL_STRING}, OPL_STRING, with_case, .variant = UPPER},
    {"replace", 3, 3, {OPL_STRING}, OPL_STRING, replace},
    {"ltrim", 1, 2, {OPL_STRING}, OPL_STRING, trim, .variant = LEFT},
    {"rtrim", 1, 2, {OPL_STRING}, OPL_STRING, trim, .variant = RIGHT},
    {"concat", 0, OPL_MAX_ARGUMENTS, {OPL_SCALAR | OPL_NULL}, OPL_STRING, concat},
    {"concat_ws", 1, OPL_MAX_ARGUMENTS, {OPL_STRING, OPL_SCALAR | OPL_NULL}, OPL_STRING, join},
    {"join", 1, OPL_MAX_ARGUMENTS, {OPL_STRING, OPL_SCALAR | OPL_NULL}, OPL_STRING, join},
    {"substring", 2, 3, {OPL_STRING, OPL_INT}, OPL_STRING, substring, prepare_substring},
    {"encode", 2, 2, {OPL_STRING | OPL_BYTES, OPL_STRING}, OPL_STRING, encode, prepare_encode},
    {0},
};
