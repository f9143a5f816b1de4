/* The clock, times as text, and UUIDs (RFC 9562). */
#include "base/bytes.h"
#include "base/encoding.h"
#include "base/time.h"
#include "opl/functions.h"
#include "opl/run.h"

#include <time.h>

static weir_value now(opl_call *call, WEIR_UNUSED const weir_value *args)
{
    return weir_value_integer(WEIR_TYPE_TIMESTAMP, (int64_t)weir_opl_run_now(call->run));
}

/* The directives that df_engine's chrono library shares with strftime. */
static const char plain_directives[] = "aAbBCdDeFgGhHIjklmMnpPrRStTuUVwWyY%";

/* The others. Times are in UTC, so the zone is fixed. */
static const struct opl_directive {
    const char *name;
    const char *text; /* NULL for the seconds since 1970. */
    int digits;       /* Of the fraction of a second, after the text; -1 for as many as needed. */
} special_directives[] = {
    {"f", "", 9},    {"3f", "", 3},   {"6f", "", 6},    {"9f", "", 9},
    {".3f", ".", 3}, {".6f", ".", 6}, {".9f", ".", 9},  {".f", ".", -1},
    {"s", NULL},     {"z", "+0000"},  {":z", "+00:00"}, {"Z", "UTC"},
};

static const struct opl_directive *special_directive(weir_str rest)
{
    for (size_t i = 0; i < WEIR_COUNT_OF(special_directives); i++)
        if (weir_str_starts_with(rest, weir_str_of(special_directives[i].name)))
            return &special_directives[i];
    return NULL;
}

/* The length of the plain directive that starts `rest`, with its padding flag; 0 if none does. */
static size_t plain_directive(weir_str rest)
{
    size_t flag = rest.len > 1 && (rest.ptr[0] == '-' || rest.ptr[0] == '_' || rest.ptr[0] == '0');
    bool known =
        rest.len > 0 && memchr(plain_directives, rest.ptr[flag], sizeof plain_directives - 1);
    return known ? flag + 1 : 0;
}

static void write_special(weir_writer *writer, const struct opl_directive *directive,
                          time_t seconds, int nanosecond)
{
    int digits = directive->digits;
    if (digits < 0) {
        if (nanosecond == 0) return;
        digits = nanosecond % 1000000 == 0 ? 3 : nanosecond % 1000 == 0 ? 6 : 9;
    }
    if (directive->text == NULL)
        weir_write_format(writer, "%lld", (long long)seconds);
    else
        weir_write_text(writer, directive->text);
    for (int unit = 100000000; digits > 0; digits--, unit /= 10)
        weir_write_byte(writer, '0' + nanosecond / unit % 10);
}

static void write_plain(weir_writer *writer, weir_str directive, const struct tm *calendar)
{
    char format[4] = "%", text[32];
    memcpy(format + 1, directive.ptr, directive.len);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral" /* It is one of plain_directives. */
    weir_write(writer, text, strftime(text, sizeof text, format, calendar));
#pragma GCC diagnostic pop
}

static weir_value format_datetime(opl_call *call, const weir_value *args)
{
    int64_t unix_ns = args[0].word.integer, second_ns = WEIR_SECOND_NS;
    time_t seconds = unix_ns / second_ns - (unix_ns % second_ns < 0);
    weir_civil_time civil = weir_time_to_civil(unix_ns);

    /* gmtime_r would take the C library's time zone lock. */
    int64_t day = (seconds - (civil.hour * 3600 + civil.minute * 60 + civil.second)) / 86400;
    static const int days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    bool leap = civil.year % 4 == 0 && (civil.year % 100 != 0 || civil.year % 400 == 0);
    struct tm calendar = {
        .tm_year = civil.year - 1900,
        .tm_mon = civil.month - 1,
        .tm_mday = civil.day,
        .tm_hour = civil.hour,
        .tm_min = civil.minute,
        .tm_sec = civil.second,
        .tm_wday = (int)((day % 7 + 11) % 7), /* Day 0 was a Thursday. */
        .tm_yday = days_before[civil.month - 1] + (leap && civil.month > 2) + civil.day - 1,
    };

    weir_writer *writer = weir_opl_start_writing(call);
    for (weir_str rest = weir_value_str(args[1]); rest.len > 0;) {
        weir_write_str(writer, weir_str_cut(&rest, '%'));
        if (rest.len == 0) break;
        const struct opl_directive *special = special_directive(rest);
        size_t length = special != NULL ? strlen(special->name) : plain_directive(rest);
        if (special != NULL)
            write_special(writer, special, seconds, civil.nanosecond);
        else
            write_plain(writer, weir_str_head(rest, length), &calendar);
        rest = weir_str_skip(rest, length);
    }
    return weir_opl_finish_writing(call, WEIR_TYPE_STRING);
}

static bool prepare_format(opl_compiler *compiler, opl_expr *call)
{
    const opl_expr *format = call->args[1];
    if (!weir_opl_need_literal(compiler, format, "the format")) return false;
    weir_str text = weir_value_str(format->literal);
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] != '%') continue;
        weir_str rest = weir_str_skip(text, i + 1);
        if (special_directive(rest) != NULL) continue;
        if (plain_directive(rest) == 0)
            return weir_opl_refuse(compiler, format->offset,
                                   "the format has no directive %%%.*s; write %%%% for a %% sign",
                                   WEIR_STR_ARGS(weir_str_head(rest, 1)));
        i += plain_directive(rest);
    }
    return true;
}

static weir_value uuid(opl_call *call, WEIR_UNUSED const weir_value *args)
{
    const weir_opl_randomness *random = &call->run->state->extensions.randomness;
    unsigned version = call->expr->function->variant;
    uint64_t high = random->next(random->context), low = random->next(random->context);
    if (version == 7)
        high = weir_opl_run_now(call->run) / WEIR_MILLISECOND_NS << 16 | (high & 0xffff);
    char bytes[16];
    weir_store_u64(bytes, __builtin_bswap64((high & ~UINT64_C(0xf000)) | version << 12));
    weir_store_u64(bytes + 8, __builtin_bswap64(low >> 2 | UINT64_C(1) << 63));

    static const uint8_t group_bytes[] = {4, 2, 2, 2, 6};
    char text[2 * sizeof bytes + sizeof group_bytes];
    for (size_t group = 0, done = 0; group < sizeof group_bytes; group++) {
        weir_hex_encode((weir_str){bytes + done, group_bytes[group]}, text + 2 * done + group);
        done += group_bytes[group];
        text[2 * done + group] = '-';
    }
    return weir_opl_make_copy(call, WEIR_TYPE_STRING, (weir_str){text, sizeof text - 1});
}

const opl_function weir_opl_time_functions[] = {
    {"now", 0, 0, {0}, OPL_TIMESTAMP, now, NULL, OPL_VOLATILE},
    {"format_datetime",
     2,
     2,
     {OPL_TIMESTAMP | OPL_INT, OPL_STRING},
     OPL_STRING,
     format_datetime,
     prepare_format},
    {"uuid", 0, 0, {0}, OPL_STRING, uuid, NULL, OPL_VOLATILE | OPL_PER_ROW, 4},
    {"uuidv7", 0, 0, {0}, OPL_STRING, uuid, NULL, OPL_VOLATILE | OPL_PER_ROW, 7},
    {0},
};
