#include "admin/members.h"

#include "base/time.h"

void weir_member_text(weir_writer *out, const char *key, const char *text)
{
    weir_json_write_key(out, weir_str_of(key));
    weir_json_write_string(out, weir_str_of(text));
}

void weir_member_count(weir_writer *out, const char *key, uint64_t count)
{
    weir_json_write_key(out, weir_str_of(key));
    weir_json_write_u64(out, count);
}

void weir_member_time(weir_writer *out, const char *key, int64_t unix_ns)
{
    char text[WEIR_TIME_SIZE];
    weir_time_format(unix_ns, text);
    weir_member_text(out, key, text);
}

void weir_member_open(weir_writer *out, const char *key, char bracket)
{
    weir_json_write_key(out, weir_str_of(key));
    weir_write_byte(out, bracket);
}
