/* One syslog message, taken apart: RFC 5424, RFC 3164 as devices really write it, and ArcSight's
 * CEF, alone or inside either. Parsing never fails, allocates nothing and reads no clock. Every
 * part borrows from the line, and is empty if the message lacks it. */
#pragma once

#include "base/time.h"
#include "base/writer.h"

enum { WEIR_SYSLOG_NO_PRIORITY = -1, WEIR_CEF_HEADER_FIELDS = 6 };

typedef enum weir_syslog_header {
    WEIR_SYSLOG_RFC3164, /* Also any line that is none of the others. */
    WEIR_SYSLOG_RFC5424,
    WEIR_SYSLOG_NO_HEADER, /* Bare CEF. */
} weir_syslog_header;

typedef struct weir_cef {
    int version;
    /* Still escaped: vendor, product, device version, event class id, name and severity. */
    weir_str fields[WEIR_CEF_HEADER_FIELDS];
    bool has_stray_text; /* Between those and the first extension. No part holds it. */
    weir_str extensions;
} weir_cef;

typedef struct weir_syslog_message {
    weir_syslog_header header;
    bool complete; /* False if the line lacks a part that its format demands, or has a stray one. */
    int priority;  /* The facility times 8, plus the severity. */
    int version;

    /* At most one of these is set. `local_time` has no zone, and year 0 if none was written. */
    int64_t time_ns;
    weir_civil_time local_time;

    weir_str host, tag, app, process, message_id, structured_data, text;
    bool has_cef;
    weir_cef cef;
} weir_syslog_message;

weir_syslog_message weir_syslog_parse(weir_str line);
WEIR_NODISCARD bool weir_cef_parse(weir_str text, weir_cef *out);

/* A parameter of structured data, or a CEF extension, which has no element. */
typedef struct weir_syslog_parameter {
    weir_str element, name;
    weir_str value; /* Still escaped. */
} weir_syslog_parameter;

/* Each takes the next parameter off `*rest`. Pass the same `*parameter`, zeroed at first, to every
 * call. An element with no parameters is given once, with no name. */
bool weir_syslog_next_parameter(weir_str *rest, weir_syslog_parameter *parameter);
bool weir_cef_next_extension(weir_str *rest, weir_syslog_parameter *parameter);

/* The characters that a backslash escapes. Before any other it stands for itself. */
#define WEIR_SYSLOG_ESCAPES "\\\"]"
#define WEIR_CEF_HEADER_ESCAPES "\\|"
#define WEIR_CEF_EXTENSION_ESCAPES "\\=nr"

void weir_syslog_write_unescaped(weir_writer *writer, weir_str text, const char *escapes);

/* Takes what precedes the first unescaped `end` off `*rest`, and that byte too. If there is none
 * it takes everything, and returns false. */
bool weir_syslog_cut_escaped(weir_str *rest, char end, weir_str *out);
