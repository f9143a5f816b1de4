#include "config/headers.h"

#include "net/headers.h"

static weir_status check_name(const void *member, weir_error *err)
{
    if (weir_header_name_is_valid(weir_str_of(*(const char *const *)member))) return WEIR_OK;
    return weir_fail(err, WEIR_INVALID, "a header name has only letters, digits and - _ .");
}

static weir_status check_names(const void *member, weir_error *err)
{
    const weir_strings *names = member;
    for (size_t i = 0; i < names->count; i++)
        WEIR_TRY(check_name(&names->items[i], err));
    return WEIR_OK;
}

/* Or the exporter would start, and then refuse every batch. */
static weir_status check_setters(const void *member, weir_error *err)
{
    const weir_header_setters *setters = member;
    for (size_t i = 0; i < setters->count; i++) {
        const weir_header_setter *setter = &setters->items[i];
        weir_header header = {weir_str_of(setter->name), weir_str_of(setter->fallback)};
        WEIR_TRY(weir_header_check(header, err));
    }
    return WEIR_OK;
}

static weir_status check_selector(const void *member, weir_error *err)
{
    const weir_header_propagation *policy = member;
    if ((policy->selector == WEIR_HEADERS_NAMED) == (policy->named.count > 0)) return WEIR_OK;
    return weir_fail(err, WEIR_INVALID, "`type: named` and a list under `named` go together");
}

static const weir_option on_error_options[] = {
    {"on_error", WEIR_REFUSED("a header that cannot be carried is always dropped"),
     .default_text = "drop"},
    {0},
};

static const weir_option rule_options[] = {
    {"match_names", WEIR_FIELD(STRINGS, weir_capture_rule, match_names), .required = true,
     .check = check_names, .help = "The headers to capture, in any case."},
    {"store_as", WEIR_FIELD(STRING, weir_capture_rule, store_as), .check = check_name,
     .help = "The name to keep them under. By default it is their own, in lower case."},
    {"sensitive", WEIR_IGNORED("weir logs no header's value")},
    {"value_kind", WEIR_IGNORED("a value is passed on exactly as it came")},
    {0},
};

static const weir_option limit_options[] = {
    {"max_entries", WEIR_FIELD(COUNT, weir_header_capture, max_entries), .default_text = "32",
     .max = "1024", .help = "The most headers kept from one request."},
    {"max_name_bytes", WEIR_FIELD(SIZE, weir_header_capture, max_name_bytes), .default_text = "128",
     .max = "64KiB", .help = "Skip a header with a longer name."},
    {"max_value_bytes", WEIR_FIELD(SIZE, weir_header_capture, max_value_bytes),
     .default_text = "4096", .max = "1MiB", .help = "Skip a header with a longer value."},
    {.kind = WEIR_OPTION_SHARED, .table = on_error_options},
    {0},
};

const weir_option weir_header_capture_options[] = {
    {"headers", WEIR_FIELD(BLOCKS, weir_header_capture, rules), .table = rule_options,
     .help = "The request headers to keep with each batch."},
    {"defaults", WEIR_OPTION_BLOCK, .table = limit_options, .help = "Limits for one request."},
    {0},
};

static const weir_choice actions[] = {
    {"propagate", WEIR_HEADER_PROPAGATE},
    {"drop", WEIR_HEADER_DROP},
    {0},
};

static const weir_choice namings[] = {
    {"preserve", WEIR_HEADER_NAME_PRESERVED},
    {"stored_name", WEIR_HEADER_NAME_STORED},
    {0},
};

static const weir_option selector_options[] = {
    {"type", WEIR_FIELD(ENUM, weir_header_propagation, selector), .default_text = "none",
     WEIR_CHOICES({"none", WEIR_HEADERS_NONE}, {"all_captured", WEIR_HEADERS_ALL},
                  {"named", WEIR_HEADERS_NAMED}),
     .help = "Which captured headers are selected."},
    {"named", WEIR_FIELD(STRINGS, weir_header_propagation, named),
     .help = "The stored names that `type: named` selects."},
    {0},
};

static const weir_option default_options[] = {
    {"selector", WEIR_OPTION_BLOCK, .table = selector_options, .check = check_selector,
     .help = "The headers that `action` applies to. Others are not sent."},
    {"action", WEIR_FIELD(ENUM, weir_header_propagation, action), .choices = actions,
     .default_text = "propagate", .help = "What to do with a selected header."},
    {"name", WEIR_FIELD(ENUM, weir_header_propagation, naming), .choices = namings,
     .default_text = "preserve",
     .help = "Send it under the name it came with, or its stored name."},
    {.kind = WEIR_OPTION_SHARED, .table = on_error_options},
    {0},
};

static const weir_option match_options[] = {
    {"stored_names", WEIR_FIELD(STRINGS, weir_header_override, stored_names), .required = true,
     .help = "Stored names, in any case."},
    {0},
};

static const weir_option override_options[] = {
    {"match", WEIR_OPTION_BLOCK, .table = match_options, .required = true,
     .help = "The headers that this override applies to."},
    {"action", WEIR_FIELD(ENUM, weir_header_override, action), .choices = actions,
     .default_text = "propagate", .help = "What to do with them."},
    {"name", WEIR_FIELD(ENUM, weir_header_override, naming), .choices = namings,
     .help = "Replaces `default.name` for them."},
    {.kind = WEIR_OPTION_SHARED, .table = on_error_options},
    {0},
};

static const weir_option setter_options[] = {
    {"name", WEIR_FIELD(STRING, weir_header_setter, name), .required = true,
     .help = "The header to send."},
    {"from", WEIR_FIELD(STRING, weir_header_setter, from), .required = true,
     .help = "The stored name of the header that gives its value."},
    {"default", WEIR_FIELD(SECRET, weir_header_setter, fallback),
     .help = "The value if that header was not captured. By default it is then left out."},
    {0},
};

const weir_option weir_header_propagation_options[] = {
    {"default", WEIR_OPTION_BLOCK, .table = default_options,
     .help = "The rule for headers that no override matches."},
    {"overrides", WEIR_FIELD(BLOCKS, weir_header_propagation, overrides), .table = override_options,
     .help = "Rules for particular headers. The first that matches decides."},
    {"set", WEIR_FIELD(BLOCKS, weir_header_propagation, setters), .table = setter_options,
     .check = check_setters,
     .help = "Headers to send under a name of their own, whatever the rules above say."},
    {0},
};

static bool includes(weir_strings names, weir_str name)
{
    for (size_t i = 0; i < names.count; i++) {
        if (weir_str_equal_nocase(weir_str_of(names.items[i]), name)) return true;
    }
    return false;
}

const weir_capture_rule *weir_header_capture_rule(const weir_header_capture *capture,
                                                  weir_str wire_name)
{
    for (size_t i = 0; i < capture->rules.count; i++) {
        if (includes(capture->rules.items[i].match_names, wire_name))
            return &capture->rules.items[i];
    }
    return NULL;
}

weir_str weir_header_outbound_name(const weir_header_propagation *propagation, weir_str wire_name,
                                   weir_str stored_name)
{
    weir_header_naming naming = propagation->naming;
    bool send =
        propagation->action == WEIR_HEADER_PROPAGATE &&
        (propagation->selector == WEIR_HEADERS_ALL || includes(propagation->named, stored_name));
    for (size_t i = 0; i < propagation->overrides.count; i++) {
        const weir_header_override *override = &propagation->overrides.items[i];
        if (!includes(override->stored_names, stored_name)) continue;
        send = override->action == WEIR_HEADER_PROPAGATE;
        if (override->naming != WEIR_HEADER_NAME_INHERITED) naming = override->naming;
        break;
    }
    if (!send) return (weir_str){0};
    return naming == WEIR_HEADER_NAME_STORED ? stored_name : wire_name;
}
