#include "formats/syslog/decode.h"
#include "formats/syslog/message.h"
#include "pdata/any_value.h"
#include "pdata/otlp/otlp_batch.h"
#include "pdata/text.h"
#include "unit/test.h"

#include <stdio.h>

static uint64_t time_ns(const char *text)
{
    int64_t ns;
    assert_true(weir_time_parse(weir_str_of(text), &ns));
    return (uint64_t)ns;
}

static weir_str first_field(weir_str message)
{
    weir_pb_reader reader = weir_pb_reader_on(message);
    weir_pb_field field;
    assert_true(weir_pb_next(&reader, &field));
    return field.bytes;
}

/* The only record of a batch, as "time severity key=value ... body=value ". */
static void describe(weir_batch *batch, weir_writer *out)
{
    weir_str request = weir_slice_str(weir_otlp_batch_bytes(batch)), key;
    weir_pb_reader reader = weir_pb_reader_on(first_field(first_field(first_field(request))));
    char time[WEIR_TIME_SIZE];
    for (weir_pb_field field; weir_pb_next(&reader, &field);) {
        switch (field.tag >> 3) {
        case WEIR_LOG_RECORD_TIME:
            weir_write(out, time, weir_time_format((int64_t)field.value, time));
            break;
        case WEIR_LOG_RECORD_SEVERITY_NUMBER: weir_write_format(out, "%d", (int)field.value); break;
        case WEIR_LOG_RECORD_SEVERITY_TEXT: weir_write_str(out, field.bytes); break;
        case WEIR_LOG_RECORD_DROPPED_ATTRIBUTES:
            weir_write_format(out, "dropped=%d", (int)field.value);
            break;
        case WEIR_LOG_RECORD_BODY:
            weir_write_text(out, "body=");
            weir_value_write_json(out, weir_any_value_read(field.bytes));
            break;
        case WEIR_LOG_RECORD_ATTRIBUTES: {
            weir_value value = weir_key_value_read(field.bytes, &key);
            weir_write_format(out, "%.*s=", WEIR_STR_ARGS(key));
            weir_value_write_json(out, value);
            break;
        }
        default: continue;
        }
        weir_write_byte(out, ' ');
    }
}

/* Double quotes are shown as single ones. The result lasts until the next call. */
static const char *decode_at(const char *now, weir_syslog_naming naming, weir_time_zone *zone,
                             const char *line)
{
    static char text[32 * 1024];
    weir_pool pool = {0};
    weir_syslog_decoder decoder = weir_syslog_decoder_on(&pool, naming, zone);
    weir_syslog_decode(&decoder, (weir_syslog_frame){.bytes = weir_str_of(line)}, time_ns(now));
    weir_batch *batch;
    weir_error err;
    assert_ok(weir_syslog_decoder_finish(&decoder, &batch, &err), err);
    weir_writer out = weir_writer_on(&pool);
    describe(batch, &out);
    out.len--;
    snprintf(text, sizeof text, "%.*s", WEIR_STR_ARGS(weir_writer_str(&out)));
    for (char *quote = text; (quote = strchr(quote, '"')) != NULL;)
        *quote = '\'';
    weir_writer_release(&out);
    weir_batch_unref(batch);
    weir_pool_finish(&pool);
    return text;
}

static const char *decode(const char *line)
{
    return decode_at("2025-06-15T12:00:00Z", WEIR_SYSLOG_AS_DF_ENGINE, NULL, line);
}

TEST(rfc5424_gives_every_field_and_each_parameter_unescaped)
{
    assert_string_equal(
        decode("<165>1 2025-03-04T05:06:07.25+01:00 web shop 12 ID7 "
               "[a@1 k=\"x\\]\\\\y\\z\" e=\"\"][b][c k=\"]\"] \xef\xbb\xbfpaid\r\n"),
        "2025-03-04T04:06:07.25Z 10 INFO2 syslog.version=1 syslog.facility=20 syslog.severity=5 "
        "syslog.host_name='web' syslog.app_name='shop' syslog.process_id_str='12' "
        "syslog.process_id=12 syslog.msg_id='ID7' syslog.structured_data="
        "'[a@1 k=\\'x\\\\]\\\\\\\\y\\\\z\\' e=\\'\\'][b][c k=\\']\\']' "
        "syslog.structured_data.a@1.k='x]\\\\y\\\\z' syslog.structured_data.a@1.e='' "
        "syslog.structured_data.c.k=']' syslog.message='paid' input.format='rfc5424'");
    assert_string_equal(decode("<0>1 - - - - - -"), "21 FATAL syslog.version=1 syslog.facility=0 "
                                                    "syslog.severity=0 input.format='rfc5424'");
}

TEST(a_repeated_parameter_becomes_an_array)
{
    assert_contains(decode("<13>1 - - - - - [o ip=\"1\" x=\"2\" ip=\"3\"][p ip=\"4\"]"),
                    " syslog.structured_data.o.ip=['1','3'] syslog.structured_data.o.x='2' "
                    "syslog.structured_data.p.ip='4' input");
}

TEST(parameters_past_the_limit_are_counted_and_the_line_is_kept)
{
    char line[8192] = "<13>1 - - - - - [o";
    for (int i = 0; i < WEIR_SYSLOG_MAX_PARAMETERS + 2; i++)
        snprintf(line + strlen(line), sizeof line - strlen(line), " p%d=\"\"", i);
    line[strlen(line)] = ']';
    assert_contains(decode(line), ".o.p255='' input.format='rfc5424' dropped=2 body='<13>1 -");
}

TEST(rfc3164_days_are_padded_in_any_way)
{
    static const char *const lines[] = {
        "<34>Mar  4 05:06:07 web su[9]: a: b",      "<34>Mar 04 05:06:07 web su[9]: a: b",
        "<34>Mar 4 05:06:07 web su[9]: a: b",       "<34>Mar  4 2025 05:06:07.000: web su[9]: a: b",
        "<34>2025-03-04T05:06:07Z web su[9]: a: b",
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(lines); i++)
        assert_string_equal(decode(lines[i]),
                            "2025-03-04T05:06:07Z 18 ERROR2 syslog.facility=4 syslog.severity=2 "
                            "syslog.host_name='web' syslog.tag='su[9]' syslog.app_name='su' "
                            "syslog.process_id=9 syslog.content='a: b' input.format='rfc3164'");
}

TEST(rfc3164_may_lack_its_host_or_its_tag)
{
    assert_contains(decode("<13>Mar  4 05:06:07 cron: ran"),
                    "severity=5 syslog.tag='cron' syslog.app_name='cron' syslog.content='ran'");
    assert_contains(decode("<13>Mar  4 05:06:07 fe80::1 see http://x now: ok"),
                    "syslog.host_name='fe80::1' syslog.content='see http://x now: ok'");
}

static int64_t summer_from_july(int64_t unix_seconds)
{
    return (uint64_t)unix_seconds * WEIR_SECOND_NS >= time_ns("2025-07-01T00:00:00Z") ? 7200 : 3600;
}

TEST(a_time_without_year_or_zone_is_placed_near_now)
{
    static const struct {
        const char *now, *line, *time;
        weir_time_zone *zone;
    } cases[] = {
        {"2026-01-01T00:00:01Z", "<13>Dec 31 23:59:59 h t: x", "2025-12-31T23:59:59Z", NULL},
        {"2025-12-31T23:59:59Z", "<13>Jan  1 00:00:01 h t: x", "2026-01-01T00:00:01Z", NULL},
        {"2025-01-10T00:00:00Z", "<13>Feb 29 10:00:00 h t: x", "2024-02-29T10:00:00Z", NULL},
        {"2025-07-02T00:00:00Z", "<13>Jul  1 00:30:00 h t: x", "2025-06-30T23:30",
         summer_from_july},
        {"2025-07-02T00:00:00Z", "<13>Jul  1 02:30:00 h t: x", "2025-07-01T00:30",
         summer_from_july},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++)
        assert_contains(
            decode_at(cases[i].now, WEIR_SYSLOG_AS_DF_ENGINE, cases[i].zone, cases[i].line),
            cases[i].time);
}

TEST(a_line_that_does_not_parse_is_kept_with_the_severity_of_its_priority)
{
    assert_string_equal(decode("<11>1 - - - - - [open k=\"v"),
                        "17 ERROR syslog.facility=1 syslog.severity=3 "
                        "syslog.content='1 - - - - - [open k=\\'v' input.format='rfc3164' "
                        "body='<11>1 - - - - - [open k=\\'v'");
    assert_contains(decode("<11>Feb 30 01:02:03 h t: x"), "body='<11>Feb 30");
    assert_string_equal(decode("<192>x\xff"), "syslog.content='<192>x\xef\xbf\xbd' "
                                              "input.format='rfc3164' body='<192>x\xef\xbf\xbd'");
    assert_null(strstr(decode("<013>x"), "severity"));
}

TEST(cef_is_read_alone_and_inside_either_header)
{
#define EVENT "CEF:0|A\\|B|P|1.0|7|Worm|9|src=10.0.0.1 msg=a b\\=c\\nd  e= url=/x?q=1 cef.name=no"
#define FIELDS                                                                               \
    "cef.version=0 cef.device_vendor='A|B' cef.device_product='P' cef.device_version='1.0' " \
    "cef.device_event_class_id='7' cef.name='Worm' cef.severity='9' src='10.0.0.1' "         \
    "msg='a b=c\\nd' e='' url='/x?q=1' input.format="
    assert_contains(decode(EVENT), FIELDS "'cef' dropped=1");
    assert_contains(decode("<13>Mar  4 05:06:07 fw " EVENT), FIELDS "'cef_rfc3164'");
    assert_contains(decode("<13>Mar  4 05:06:07 " EVENT), FIELDS "'cef_rfc3164'");
    assert_contains(decode("<13>1 - fw - - - - " EVENT), FIELDS "'cef_rfc5424'");
    assert_contains(decode("<13>Mar  4 05:06:07 fw CEF: 1|a|b|c|d|e|f"), "cef.severity='f'");
    assert_contains(decode("CEF:0|too|few"), "body='CEF:0|too|few'");
}

TEST(cef_with_text_before_its_first_extension_keeps_the_line)
{
    assert_contains(decode("CEF:0|a|b|c|d|e|5|free text k=v"),
                    "k='v' input.format='cef' body='CEF:0|a|b|c|d|e|5|free text k=v'");
    assert_null(strstr(decode("CEF:0|a|b|c|d|e|5|  k=v"), "body"));
    assert_null(strstr(decode("CEF:0|a|b|c|d|e|5|"), "body"));
}

TEST(the_collectors_names_keep_the_line_and_nest_structured_data)
{
    assert_string_equal(
        decode_at("2025-06-15T12:00:00Z", WEIR_SYSLOG_AS_COLLECTOR, NULL,
                  "<165>1 - web shop 12 ID7 [a k=\"1\"][b][a j=\"2\"] paid"),
        "10 notice priority=165 facility=20 facility_text='local4' version=1 hostname='web' "
        "appname='shop' proc_id='12' msg_id='ID7' message='paid' "
        "structured_data={'a':{'k':'1','j':'2'},'b':{}} "
        "body='<165>1 - web shop 12 ID7 [a k=\\'1\\'][b][a j=\\'2\\'] paid'");
}

/* `expected` has "|" after each frame, and "+" before one that continues another. */
static void assert_frames(weir_syslog_framing framing, weir_str stream, const char *expected)
{
    weir_pool pool = {0};
    for (size_t read_bytes = 1; read_bytes <= stream.len; read_bytes++) {
        weir_syslog_framer framer = {framing, 16, weir_writer_on(&pool)};
        weir_writer out = weir_writer_on(&pool);
        weir_syslog_frame frame;
        for (size_t at = 0; at < stream.len; at += read_bytes) {
            weir_str input = weir_str_head(weir_str_skip(stream, at), read_bytes);
            while (weir_syslog_next_frame(&framer, &input, &frame))
                weir_write_format(&out, "%s%.*s|", frame.continues ? "+" : "",
                                  WEIR_STR_ARGS(frame.bytes));
        }
        weir_write_str(&out, weir_syslog_last_frame(&framer).bytes);
        assert_str(weir_writer_str(&out), expected);
        weir_writer_release(&out);
        weir_writer_release(&framer.held);
    }
    weir_pool_finish(&pool);
}

TEST(frames_do_not_depend_on_reads)
{
    assert_frames(WEIR_SYSLOG_NEWLINE, WEIR_STR("3 a\n\nsixteen bytes ..\nseventeen bytes .\nend"),
                  "3 a||sixteen bytes ..|seventeen bytes |+.|end");
    assert_frames(WEIR_SYSLOG_NUL, WEIR_STR("a\nb\0c\0"), "a\nb|c|");
    assert_frames(WEIR_SYSLOG_OCTET_COUNTING,
                  WEIR_STR("3 a\nb17 seventeen bytes .<1>line\n12x\n0 y\n1234567890 z\n9 cut"),
                  "a\nb|seventeen bytes |+.|<1>line|12x|0 y|1234567890 z|cut");
}

TEST(a_long_message_is_cut_between_characters)
{
    assert_frames(WEIR_SYSLOG_NEWLINE, WEIR_STR("fourteen bytes€\nthirteen byte€\n€"),
                  "fourteen bytes|+€|thirteen byte€|€");
    assert_frames(WEIR_SYSLOG_OCTET_COUNTING, WEIR_STR("17 thirteen byte😀"), "thirteen byte|+😀|");
}

static bool fail_at_zero(void *countdown)
{
    return (*(int *)countdown)-- == 0;
}

TEST(a_failed_allocation_is_reported)
{
    for (int first = 0, left = -1; left < 0; first++) {
        left = first;
        weir_pool pool = {.should_fail = fail_at_zero, .should_fail_context = &left};
        weir_syslog_decoder decoder = weir_syslog_decoder_on(&pool, WEIR_SYSLOG_AS_DF_ENGINE, NULL);
        weir_syslog_frame frame = {.bytes = WEIR_STR("<13>1 - h a 1 m [o k=\"v\"] \xff")};
        for (int i = 0; i < 5; i++)
            weir_syslog_decode(&decoder, frame, 1);
        weir_batch *batch = NULL;
        weir_status status = weir_syslog_decoder_finish(&decoder, &batch, NULL);
        assert_int_equal(status, left < 0 ? WEIR_NO_MEMORY : WEIR_OK);
        weir_batch_unref(batch);
        weir_pool_finish(&pool);
    }
}

TEST_MAIN(cmocka_unit_test(rfc5424_gives_every_field_and_each_parameter_unescaped),
          cmocka_unit_test(a_repeated_parameter_becomes_an_array),
          cmocka_unit_test(parameters_past_the_limit_are_counted_and_the_line_is_kept),
          cmocka_unit_test(rfc3164_days_are_padded_in_any_way),
          cmocka_unit_test(rfc3164_may_lack_its_host_or_its_tag),
          cmocka_unit_test(a_time_without_year_or_zone_is_placed_near_now),
          cmocka_unit_test(a_line_that_does_not_parse_is_kept_with_the_severity_of_its_priority),
          cmocka_unit_test(cef_is_read_alone_and_inside_either_header),
          cmocka_unit_test(cef_with_text_before_its_first_extension_keeps_the_line),
          cmocka_unit_test(the_collectors_names_keep_the_line_and_nest_structured_data),
          cmocka_unit_test(frames_do_not_depend_on_reads),
          cmocka_unit_test(a_long_message_is_cut_between_characters),
          cmocka_unit_test(a_failed_allocation_is_reported))
