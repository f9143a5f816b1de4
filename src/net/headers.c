#include "net/headers.h"

#include "base/encoding.h"

#include <stdio.h>
#include <time.h>

enum { FIELD_OVERHEAD_BYTES = 32, FIRST_FIELDS = 16 };

static const weir_header *find(weir_headers headers, weir_str name)
{
    for (size_t i = 0; i < headers.count; i++) {
        const weir_header *header = &headers.items[i];
        if (header->name.len == name.len && weir_str_equal_nocase(header->name, name))
            return header;
    }
    return NULL;
}

weir_str weir_headers_get(weir_headers headers, const char *name)
{
    const weir_header *header = find(headers, weir_str_of(name));
    if (header == NULL) return (weir_str){0};
    return header->value.ptr != NULL ? header->value : WEIR_STR("");
}

bool weir_headers_have(weir_headers headers, weir_str name)
{
    return find(headers, name) != NULL;
}

bool weir_header_name_is_valid(weir_str text)
{
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        bool letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'z', digit = c >= '0' && c <= '9';
        if (!letter && !digit && (c == '\0' || strchr("-!#$%&'*+.^_`|~", c) == NULL)) return false;
    }
    return text.len > 0;
}

static bool is_field_value(weir_str text)
{
    for (size_t i = 0; i < text.len; i++)
        if (((uint8_t)text.ptr[i] < ' ' && text.ptr[i] != '\t') || text.ptr[i] == 0x7f)
            return false;
    return weir_str_trim(text).len == text.len;
}

weir_status weir_header_check(weir_header header, weir_error *err)
{
    static const weir_str framing[] = {
        WEIR_STR_INIT("connection"),
        WEIR_STR_INIT("content-length"),
        WEIR_STR_INIT("expect"),
        WEIR_STR_INIT("grpc-encoding"),
        WEIR_STR_INIT("grpc-timeout"),
        WEIR_STR_INIT("keep-alive"),
        WEIR_STR_INIT("proxy-connection"),
        WEIR_STR_INIT("te"),
        WEIR_STR_INIT("transfer-encoding"),
        WEIR_STR_INIT("upgrade"),
    };
    if (!weir_header_name_is_valid(header.name))
        return weir_fail(err, WEIR_INVALID,
                         "a header's name is empty or has a character such as a space or a colon");
    if (!is_field_value(header.value))
        return weir_fail(err, WEIR_INVALID,
                         "the value of the header '%.*s' has a line break, another control "
                         "character, or a space at one end",
                         WEIR_STR_ARGS(header.name));
    for (size_t i = 0; i < WEIR_COUNT_OF(framing); i++)
        if (header.name.len == framing[i].len && weir_str_equal_nocase(header.name, framing[i]))
            return weir_fail(err, WEIR_INVALID,
                             "the header '%s' belongs to the protocol and cannot be set",
                             framing[i].ptr);
    return WEIR_OK;
}

weir_status weir_headers_check(weir_headers headers, weir_error *err)
{
    for (size_t i = 0; i < headers.count; i++)
        WEIR_TRY(weir_header_check(headers.items[i], err));
    return WEIR_OK;
}

weir_status weir_header_list_add(weir_header_list *list, weir_str name, weir_str value)
{
    list->bytes += name.len + value.len + FIELD_OVERHEAD_BYTES;
    if (list->bytes > list->max_bytes) return WEIR_TOO_LARGE;

    weir_header *items = (weir_header *)list->headers.items;
    size_t count = list->headers.count;
    if (count == list->capacity) {
        size_t capacity = WEIR_MAX(count * 2, FIRST_FIELDS);
        items = WEIR_ARENA_ARRAY(list->arena, weir_header, capacity);
        if (items == NULL) return WEIR_NO_MEMORY;
        if (count > 0) memcpy(items, list->headers.items, count * sizeof *items);
        list->headers.items = items;
        list->capacity = capacity;
    }
    char *text = weir_arena_alloc(list->arena, name.len + value.len, 1);
    if (text == NULL) return WEIR_NO_MEMORY;
    for (size_t i = 0; i < name.len; i++)
        text[i] = (char)(name.ptr[i] | (name.ptr[i] >= 'A' && name.ptr[i] <= 'Z' ? 0x20 : 0));
    if (value.len > 0) memcpy(text + name.len, value.ptr, value.len);
    items[list->headers.count++] = (weir_header){{text, name.len}, {text + name.len, value.len}};
    return WEIR_OK;
}

bool weir_headers_copy(weir_arena *arena, weir_headers headers, weir_headers *out)
{
    weir_header_list list = {.arena = arena, .max_bytes = SIZE_MAX};
    for (size_t i = 0; i < headers.count; i++)
        if (weir_header_list_add(&list, headers.items[i].name, headers.items[i].value) != WEIR_OK)
            return false;
    *out = list.headers;
    return true;
}

weir_str weir_media_type(weir_str content_type)
{
    return weir_str_trim(weir_str_cut(&content_type, ';'));
}

bool weir_content_type_is(weir_headers headers, const char *type)
{
    return weir_str_equal_nocase(weir_media_type(weir_headers_get(headers, "content-type")),
                                 weir_str_of(type));
}

/* RFC 7617, section 2. */
char *weir_basic_credentials(weir_str user, weir_str password, weir_arena *arena)
{
    static const char scheme[] = "Basic ";
    size_t size = user.len + 1 + password.len;
    char *pair = weir_arena_alloc(arena, size, 1);
    char *value = weir_arena_zeroed(arena, sizeof scheme + weir_base64_size(size), 1);
    if (pair == NULL || value == NULL) return NULL;
    if (user.len > 0) memcpy(pair, user.ptr, user.len);
    pair[user.len] = ':';
    if (password.len > 0) memcpy(pair + user.len + 1, password.ptr, password.len);
    weir_base64_encode((weir_str){pair, size}, stpcpy(value, scheme));
    return value;
}

/* The three forms of RFC 9110, section 5.6.7. */
static bool parse_date(weir_str value, int64_t *unix_seconds)
{
    static const char *const forms[] = {"%a, %d %b %Y %T GMT", "%a, %d-%b-%y %T GMT",
                                        "%a %b %e %T %Y"};
    char text[64];
    snprintf(text, sizeof text, "%.*s", WEIR_STR_ARGS(value));
    for (size_t i = 0; i < WEIR_COUNT_OF(forms); i++) {
        struct tm date = {0};
        const char *end = strptime(text, forms[i], &date);
        if (end == NULL || (size_t)(end - text) != value.len) continue;
        *unix_seconds = timegm(&date);
        return true;
    }
    return false;
}

bool weir_retry_after_parse(weir_str value, int64_t now_unix_seconds, uint64_t *delay_ns)
{
    value = weir_str_trim(value);
    uint64_t seconds;
    if (!weir_str_to_u64(value, &seconds)) {
        int64_t date;
        if (!parse_date(value, &date)) return false;
        seconds = date > now_unix_seconds ? date - now_unix_seconds : 0;
    }
    *delay_ns = WEIR_MIN(seconds, (uint64_t)INT32_MAX) * WEIR_SECOND_NS;
    return true;
}
