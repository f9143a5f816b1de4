#include "formats/syslog/framer.h"

#include "base/utf8.h"

enum { MAX_LENGTH_DIGITS = 9 };

/* The digits are held, since they are the start of a line if no space follows them. */
static void read_length(weir_syslog_framer *framer, weir_str *input)
{
    for (; input->len > 0; *input = weir_str_skip(*input, 1)) {
        char c = input->ptr[0];
        size_t digits = framer->held.len;
        if (c == ' ' && digits > 0) {
            framer->held.len = 0;
            framer->state = WEIR_FRAMER_COUNTING;
            *input = weir_str_skip(*input, 1);
            return;
        }
        if (c < (digits > 0 ? '0' : '1') || c > '9' || digits == MAX_LENGTH_DIGITS) {
            framer->state = WEIR_FRAMER_IN_LINE;
            return;
        }
        framer->bytes_left = (digits > 0 ? framer->bytes_left * 10 : 0) + (size_t)(c - '0');
        weir_write_byte(&framer->held, c);
    }
}

/* Ends `room` before a character that it would cut. Only first bytes are looked at, since the rest
 * may come with the next read. */
static size_t room_for_whole_characters(weir_str input, size_t room)
{
    size_t end = WEIR_MIN(room, input.len);
    for (size_t at = room - WEIR_MIN(room, WEIR_UTF8_MAX_BYTES - 1); at < end; at++) {
        uint8_t first = (uint8_t)input.ptr[at];
        size_t length = 1 + (first >= 0xc0) + (first >= 0xe0) + (first >= 0xf0);
        if (at + length > room) return at;
    }
    return room;
}

/* Takes at most `room` bytes of the current message, and says whether it ends with them. */
static bool take_part(weir_syslog_framer *framer, weir_str *input, size_t room, weir_str *part)
{
    if (framer->state == WEIR_FRAMER_COUNTING) {
        *part = weir_str_head(*input, WEIR_MIN(room, framer->bytes_left));
        *input = weir_str_skip(*input, part->len);
        framer->bytes_left -= part->len;
        return framer->bytes_left == 0;
    }
    char trailer = framer->framing == WEIR_SYSLOG_NUL ? '\0' : '\n';
    const char *end = memchr(input->ptr, trailer, WEIR_MIN(input->len, room + 1));
    *part = weir_str_head(*input, end != NULL ? (size_t)(end - input->ptr) : room);
    *input = weir_str_skip(*input, part->len + (end != NULL));
    return end != NULL;
}

bool weir_syslog_next_frame(weir_syslog_framer *framer, weir_str *input, weir_syslog_frame *out)
{
    if (framer->framing == WEIR_SYSLOG_OCTET_COUNTING && framer->state == WEIR_FRAMER_AT_LENGTH)
        read_length(framer, input);
    if (input->len == 0) return false;

    weir_str part;
    size_t room = room_for_whole_characters(*input, framer->max_bytes - framer->held.len);
    bool ends = take_part(framer, input, room, &part);
    bool is_ready = ends || input->len > 0;
    if (framer->held.len > 0 || !is_ready) {
        weir_write_str(&framer->held, part);
        if (!is_ready || framer->held.failed) return false;
        part = weir_writer_str(&framer->held);
        framer->held.len = 0;
    }
    *out = (weir_syslog_frame){part, framer->continues};
    framer->continues = !ends;
    if (ends) framer->state = WEIR_FRAMER_AT_LENGTH;
    return true;
}

weir_syslog_frame weir_syslog_last_frame(weir_syslog_framer *framer)
{
    weir_syslog_frame frame = {weir_writer_str(&framer->held), framer->continues};
    framer->held.len = 0;
    return frame;
}
