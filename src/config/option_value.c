/* Single values, from text: what each kind accepts, and what to say when it does not. */
#include "base/number.h"
#include "config/option_keys.h"

#include <math.h>
#include <stdio.h>

typedef union number {
    uint64_t unsigned_value;
    int64_t signed_value;
    double real;
} number;

typedef struct unit {
    const char *names; /* With spaces between. */
    uint64_t scale;
} unit;

static const unit time_units[] = {
    {"ns nsec", 1},
    {"us \u00B5s \u03BCs usec", 1000},
    {"ms msec millis", WEIR_MILLISECOND_NS},
    {"s sec secs second seconds", WEIR_SECOND_NS},
    {"m min mins minute minutes", 60 * WEIR_SECOND_NS},
    {"h hr hrs hour hours", 3600 * WEIR_SECOND_NS},
    {"d day days", 86400 * WEIR_SECOND_NS},
    {"w week weeks", 604800 * WEIR_SECOND_NS},
    {0},
};

static const unit size_units[] = {
    {"B", 1},
    {"K KB", 1000},
    {"M MB", 1000000},
    {"G GB", 1000000000},
    {"T TB", 1000000000000},
    {"Ki KiB", WEIR_KIB},
    {"Mi MiB", WEIR_MIB},
    {"Gi GiB", WEIR_GIB},
    {"Ti TiB", 1024 * WEIR_GIB},
    {0},
};

/* The scale of the unit called `name`, or 0. */
static uint64_t scale_of(const unit *units, weir_str name, bool (*equal)(weir_str, weir_str))
{
    for (; units->names != NULL; units++) {
        for (weir_str names = weir_str_of(units->names); names.len > 0;) {
            if (equal(weir_str_cut(&names, ' '), name)) return units->scale;
        }
    }
    return 0;
}

/* Takes a run of digits and points, or a run of anything else, and trims it. */
static weir_str take_run(weir_str *rest, bool numeric)
{
    size_t len = 0;
    while (len < rest->len && (strchr("0123456789.", rest->ptr[len]) != NULL) == numeric)
        len++;
    weir_str run = weir_str_head(*rest, len);
    *rest = weir_str_skip(*rest, len);
    return weir_str_trim(run);
}

/* Adds `amount`, such as "1.5", times `scale` to `*total`, exactly but rounding down. */
static bool add_scaled(weir_str amount, uint64_t scale, uint64_t *total)
{
    uint64_t whole, part = 0;
    if (scale == 0 || !weir_str_to_u64(weir_str_cut(&amount, '.'), &whole)) return false;
    for (size_t i = amount.len; i-- > 0;) {
        if (amount.ptr[i] == '.') return false;
        part = (part + (amount.ptr[i] - '0') * scale) / 10;
    }
    return !__builtin_mul_overflow(whole, scale, &whole) &&
           !__builtin_add_overflow(*total, whole, total) &&
           !__builtin_add_overflow(*total, part, total);
}

static bool parse_duration(weir_str text, uint64_t *out)
{
    *out = 0;
    if (weir_str_is(text, "0")) return true;
    do {
        weir_str amount = take_run(&text, true);
        uint64_t scale = scale_of(time_units, take_run(&text, false), weir_str_equal);
        if (!add_scaled(amount, scale, out)) return false;
    } while (text.len > 0);
    return true;
}

static bool parse_size(weir_str text, uint64_t *out)
{
    if (weir_str_to_u64(text, out)) return true;
    *out = 0;
    weir_str amount = take_run(&text, true);
    return add_scaled(amount, scale_of(size_units, weir_str_trim(text), weir_str_equal_nocase),
                      out);
}

static bool parse_number(weir_option_kind kind, const char *written, number *out)
{
    weir_str text = weir_str_trim(weir_str_of(written));
    switch (kind) {
    case WEIR_OPTION_INT64: return weir_str_to_i64(text, &out->signed_value);
    case WEIR_OPTION_DOUBLE: return weir_parse_double(text, &out->real) && isfinite(out->real);
    case WEIR_OPTION_DURATION: return parse_duration(text, &out->unsigned_value);
    case WEIR_OPTION_SIZE: return parse_size(text, &out->unsigned_value);
    default: return weir_str_to_u64(text, &out->unsigned_value);
    }
}

static bool is_less(weir_option_kind kind, number a, number b)
{
    if (kind == WEIR_OPTION_INT64) return a.signed_value < b.signed_value;
    if (kind == WEIR_OPTION_DOUBLE) return a.real < b.real;
    return a.unsigned_value < b.unsigned_value;
}

static number bound(const weir_option *option, const char *text)
{
    number value;
    bool valid = parse_number(option->kind, text, &value);
    WEIR_ASSERT(valid);
    return value;
}

static weir_status fail_value(const weir_option *option, const char *text, const char *advice,
                              const char *detail, weir_error *err)
{
    return weir_fail(err, WEIR_INVALID, "%s is \"%.100s\"; %s%s", option->name, text, advice,
                     detail);
}

static const char *number_advice(weir_option_kind kind, const char *text)
{
    number bare;
    switch (kind) {
    case WEIR_OPTION_INT64: return "expected a whole number that fits 64 bits";
    case WEIR_OPTION_DOUBLE: return "expected a number, such as 1.5";
    case WEIR_OPTION_SIZE: return "expected a size, such as 4096, 64KiB or 10 GiB";
    case WEIR_OPTION_DURATION:
        if (parse_number(WEIR_OPTION_DOUBLE, text, &bare)) return "add a unit, such as ms, s or m";
        return "expected a duration, such as 200ms, 30s or 1m30s";
    default: return "expected a whole number, 0 or more, that fits 64 bits";
    }
}

static weir_status store_number(const weir_option *option, const char *text, void *member,
                                weir_error *err)
{
    _Static_assert(sizeof(size_t) == sizeof(number), "every numeric member has 64 bits");
    number value;
    if (!parse_number(option->kind, text, &value))
        return fail_value(option, text, number_advice(option->kind, text), "", err);
    if (option->min != NULL && is_less(option->kind, value, bound(option, option->min)))
        return fail_value(option, text, "it must be at least ", option->min, err);
    if (option->max != NULL && is_less(option->kind, bound(option, option->max), value))
        return fail_value(option, text, "it must be at most ", option->max, err);
    memcpy(member, &value, sizeof value);
    return WEIR_OK;
}

static weir_status store_bool(const weir_option *option, const char *text, bool *member,
                              weir_error *err)
{
    weir_str word = weir_str_trim(weir_str_of(text));
    *member = weir_str_equal_nocase(word, WEIR_STR("true"));
    if (*member || weir_str_equal_nocase(word, WEIR_STR("false"))) return WEIR_OK;
    return fail_value(option, text, "expected true or false", "", err);
}

void weir_append_name(char *list, size_t size, const char *name)
{
    size_t used = strlen(list);
    snprintf(list + used, size - used, "%s%s", used > 0 ? ", " : "", name);
}

static weir_status find_choice(const weir_option *option, const char *text, weir_str word,
                               int *value, weir_error *err)
{
    char names[WEIR_ERROR_SIZE] = "";
    for (const weir_choice *choice = option->choices; choice->name != NULL; choice++) {
        if (weir_str_equal_nocase(weir_str_trim(word), weir_str_of(choice->name))) {
            *value = choice->value;
            return WEIR_OK;
        }
        weir_append_name(names, sizeof names, choice->name);
    }
    return fail_value(option, text, "choose from: ", names, err);
}

static weir_status store_flags(const weir_option *option, const char *text, uint32_t *member,
                               weir_error *err)
{
    *member = 0;
    weir_str rest = weir_str_of(text);
    do {
        int bit = 0;
        WEIR_TRY(find_choice(option, text, weir_str_cut(&rest, ','), &bit, err));
        WEIR_ASSERT(bit >= 0 && bit < 32);
        *member |= UINT32_C(1) << bit;
    } while (rest.len > 0);
    return WEIR_OK;
}

weir_status weir_option_parse_text(const weir_option *option, const char *text, void *out,
                                   weir_error *err)
{
    WEIR_ASSERT(option->kind >= WEIR_OPTION_BOOL && option->kind <= WEIR_OPTION_FLAGS);
    void *member = (char *)out + option->offset;
    switch (option->kind) {
    case WEIR_OPTION_BOOL: return store_bool(option, text, member, err);
    case WEIR_OPTION_ENUM: return find_choice(option, text, weir_str_of(text), member, err);
    case WEIR_OPTION_FLAGS: return store_flags(option, text, member, err);
    case WEIR_OPTION_STRING:
    case WEIR_OPTION_SECRET:
        if (text[0] == '\0' && (option->kind == WEIR_OPTION_SECRET || option->required))
            return weir_fail(err, WEIR_INVALID, "%s is empty", option->name);
        *(const char **)member = text;
        return WEIR_OK;
    default: return store_number(option, text, member, err);
    }
}
