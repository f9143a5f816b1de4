/* Members of the JSON objects that the admin port writes. */
#pragma once

#include "base/json_writer.h"

void weir_member_text(weir_writer *out, const char *key, const char *text);
void weir_member_count(weir_writer *out, const char *key, uint64_t count);
void weir_member_time(weir_writer *out, const char *key, int64_t unix_ns);
/* `bracket` opens the value. */
void weir_member_open(weir_writer *out, const char *key, char bracket);
