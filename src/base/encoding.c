#include "base/encoding.h"

void weir_hex_encode(weir_str bytes, char *out)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.len; i++) {
        *out++ = digits[(uint8_t)bytes.ptr[i] >> 4];
        *out++ = digits[bytes.ptr[i] & 0xf];
    }
}

bool weir_hex_decode(weir_str text, char *out)
{
    if (text.len % 2 != 0) return false;
    for (size_t i = 0; i < text.len; i += 2) {
        int high = weir_hex_digit(text.ptr[i]), low = weir_hex_digit(text.ptr[i + 1]);
        if (high < 0 || low < 0) return false;
        *out++ = (char)(high << 4 | low);
    }
    return true;
}

void weir_base64_encode(weir_str bytes, char *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < bytes.len; at += 3) {
        size_t count = WEIR_MIN(bytes.len - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)(uint8_t)bytes.ptr[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            *out++ = i <= count ? digits[group >> (18 - 6 * i) & 0x3f] : '=';
    }
}

static int base64_digit(char c)
{
    if (c >= 'A' && c <= 'Z') return c - 'A';
    if (c >= 'a' && c <= 'z') return c - 'a' + 26;
    if (c >= '0' && c <= '9') return c - '0' + 52;
    if (c == '+' || c == '-') return 62;
    return c == '/' || c == '_' ? 63 : -1;
}

bool weir_base64_decode(weir_str text, char *out, size_t *length)
{
    if (text.len % 4 == 0)
        for (int i = 0; i < 2 && weir_str_ends_with(text, WEIR_STR("=")); i++)
            text.len--;
    if (text.len % 4 == 1) return false;

    uint32_t held = 0;
    unsigned held_bits = 0;
    *length = 0;
    for (size_t i = 0; i < text.len; i++) {
        int digit = base64_digit(text.ptr[i]);
        if (digit < 0) return false;
        held = held << 6 | (uint32_t)digit;
        held_bits += 6;
        if (held_bits < 8) continue;
        held_bits -= 8;
        out[(*length)++] = (char)(held >> held_bits);
    }
    return true;
}
