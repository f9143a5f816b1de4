#include "config/text.h"

#include "base/utf8.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { READ_BYTES = 16384 };

static weir_status read_all(int fd, const char *path, weir_writer *content, weir_error *err)
{
    while (content->len <= WEIR_YAML_MAX_BYTES) {
        char *room = weir_writer_reserve(content, READ_BYTES);
        if (room == NULL) return weir_fail_memory(err);
        ssize_t count = read(fd, room, READ_BYTES);
        if (count == 0) return WEIR_OK;
        if (count > 0) content->len += count;
        if (count < 0 && errno != EINTR) return weir_fail_errno(err, "cannot read %s", path);
    }
    return weir_fail(err, WEIR_TOO_LARGE, "%s is larger than %d MiB", path,
                     WEIR_YAML_MAX_BYTES >> 20);
}

weir_status weir_text_read_file(const char *path, weir_arena *arena, weir_str *out, weir_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return weir_fail_errno(err, "cannot open %s", path);

    weir_writer content = weir_writer_on(arena->pool);
    weir_status status = read_all(fd, path, &content, err);
    if (status == WEIR_OK) {
        *out = (weir_str){weir_arena_copy(arena, weir_writer_str(&content)), content.len};
        if (out->ptr == NULL) status = weir_fail_memory(err);
    }
    weir_writer_release(&content);
    close(fd);
    return status;
}

static uint32_t take_utf16_unit(weir_str *rest, bool big_endian)
{
    const uint8_t *bytes = (const uint8_t *)rest->ptr;
    *rest = weir_str_skip(*rest, 2);
    return bytes[!big_endian] << 8 | bytes[big_endian];
}

static weir_status decode_utf16(weir_str rest, bool big_endian, weir_arena *arena, weir_str *out,
                                weir_error *err)
{
    char *text = weir_arena_alloc(arena, rest.len / 2 + 1, 4);
    if (text == NULL) return weir_fail_memory(err);
    size_t len = 0;
    while (rest.len >= 2) {
        uint32_t code = take_utf16_unit(&rest, big_endian);
        if (code >> 10 == 0xD800 >> 10 && rest.len >= 2) {
            uint32_t low = take_utf16_unit(&rest, big_endian);
            if (low >> 10 == 0xDC00 >> 10) code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
        }
        if (code >> 11 == 0xD800 >> 11)
            return weir_fail(err, WEIR_INVALID, "the UTF-16 text has half a surrogate pair");
        len = weir_utf8_put(text + len, code) - text;
    }
    if (rest.len > 0) return weir_fail(err, WEIR_INVALID, "the UTF-16 text is cut short");
    *out = (weir_str){text, len};
    return WEIR_OK;
}

/* Without a mark, the encoding shows in the zero bytes of the first character (YAML 1.2, 5.2). */
weir_status weir_text_decode(weir_str bytes, weir_arena *arena, weir_str *out, weir_error *err)
{
    static const weir_str utf8_mark = WEIR_STR_INIT(WEIR_UTF8_BOM);
    if (weir_str_starts_with(bytes, WEIR_STR("\xFF\xFE\0\0")) ||
        weir_str_starts_with(bytes, WEIR_STR("\0\0\xFE\xFF")))
        return weir_fail(err, WEIR_INVALID, "the text is UTF-32; save it as UTF-8");

    bool two = bytes.len >= 2;
    bool big = weir_str_starts_with(bytes, WEIR_STR("\xFE\xFF")) || (two && bytes.ptr[0] == 0);
    bool little = weir_str_starts_with(bytes, WEIR_STR("\xFF\xFE")) || (two && bytes.ptr[1] == 0);
    if (big != little) {
        WEIR_TRY(decode_utf16(bytes, big, arena, out, err));
    } else {
        *out = (weir_str){weir_arena_copy(arena, bytes), bytes.len};
        if (out->ptr == NULL) return weir_fail_memory(err);
    }
    while (weir_str_starts_with(*out, utf8_mark))
        *out = weir_str_skip(*out, utf8_mark.len);
    return WEIR_OK;
}

size_t weir_text_break_length(weir_str text)
{
    static const weir_str breaks[] = {
        WEIR_STR_INIT("\n"),       WEIR_STR_INIT("\r\n"),   WEIR_STR_INIT("\r"),
        WEIR_STR_INIT("\xC2\x85"), WEIR_STR_INIT("\u2028"), WEIR_STR_INIT("\u2029"),
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(breaks); i++) {
        if (weir_str_starts_with(text, breaks[i])) return breaks[i].len;
    }
    return 0;
}

void weir_text_advance(weir_text_cursor *cursor)
{
    size_t length = weir_text_break_length(cursor->rest);
    if (length > 0) {
        cursor->position.line++;
        cursor->position.column = 1;
    } else {
        do
            length++;
        while (length < cursor->rest.len && (cursor->rest.ptr[length] & 0xC0) == 0x80);
        cursor->position.column++;
    }
    cursor->rest = weir_str_skip(cursor->rest, length);
}

void weir_text_seek(weir_text_cursor *cursor, size_t line, size_t column)
{
    const weir_position *at = &cursor->position;
    while (cursor->rest.len > 0 && (at->line < line || (at->line == line && at->column < column)))
        weir_text_advance(cursor);
}
