#include "config/cores.h"

static const weir_option range_options[] = {
    {"start", WEIR_FIELD(COUNT, weir_core_range, start), .required = true,
     .help = "The first core id."},
    {"end", WEIR_FIELD(COUNT, weir_core_range, end), .required = true, .help = "The last core id."},
    {0},
};

const weir_option weir_core_options[] = {
    {"type", WEIR_FIELD(ENUM, weir_core_block, allocation.policy), .default_text = "all_cores",
     WEIR_CHOICES({"all_cores", WEIR_CORES_ALL}, {"core_count", WEIR_CORES_COUNT},
                  {"core_set", WEIR_CORES_SET}),
     .help = "Use every core that the process may, a number of them, or particular ones."},
    {"count", WEIR_FIELD(COUNT, weir_core_block, allocation.count),
     WEIR_PRESENT(weir_core_block, has_count), .max = "1024",
     .help = "For `core_count`: how many. 0 means all."},
    {"set", WEIR_FIELD(BLOCKS, weir_core_block, allocation.set), .table = range_options,
     .help = "For `core_set`: inclusive ranges of core ids."},
    {0},
};

static weir_status check_ranges(const weir_core_allocation *cores, weir_error *err)
{
    bool taken[WEIR_MAX_CORE_ID + 1] = {0};
    for (size_t i = 0; i < cores->set.count; i++) {
        weir_core_range range = cores->set.items[i];
        if (range.start > range.end)
            return weir_fail(err, WEIR_INVALID, "the range %zu-%zu runs backwards", range.start,
                             range.end);
        if (range.end > WEIR_MAX_CORE_ID)
            return weir_fail(err, WEIR_INVALID, "core ids end at %d", WEIR_MAX_CORE_ID);
        for (size_t core = range.start; core <= range.end; core++) {
            if (taken[core]) return weir_fail(err, WEIR_INVALID, "core %zu is named twice", core);
            taken[core] = true;
        }
    }
    return WEIR_OK;
}

weir_status weir_core_block_check(const void *member, weir_error *err)
{
    const weir_core_block *block = member;
    const weir_core_allocation *cores = &block->allocation;
    if ((cores->policy == WEIR_CORES_COUNT) != block->has_count)
        return weir_fail(err, WEIR_INVALID, "`type: core_count` and `count` go together");
    if ((cores->policy == WEIR_CORES_SET) != (cores->set.count > 0))
        return weir_fail(err, WEIR_INVALID, "`type: core_set` and ranges under `set` go together");
    return check_ranges(cores, err);
}

static bool parse_range(weir_str text, weir_core_range *range)
{
    static const weir_str separators[] = {WEIR_STR_INIT("..="), WEIR_STR_INIT(".."),
                                          WEIR_STR_INIT("-")};
    weir_str first = text, last = text;
    for (size_t i = 0; i < WEIR_COUNT_OF(separators) && text.len > 0; i++) {
        const char *at = memmem(text.ptr, text.len, separators[i].ptr, separators[i].len);
        if (at == NULL) continue;
        first = weir_str_head(text, at - text.ptr);
        last = weir_str_skip(text, first.len + separators[i].len);
        break;
    }
    return weir_str_to_u64(weir_str_trim(first), &range->start) &&
           weir_str_to_u64(weir_str_trim(last), &range->end);
}

weir_status weir_core_ranges_parse(const char *text, weir_arena *arena, weir_core_allocation *out,
                                   weir_error *err)
{
    size_t count = 1;
    for (const char *c = text; *c != '\0'; c++)
        count += *c == ',';
    weir_core_range *ranges = WEIR_ARENA_ARRAY(arena, weir_core_range, count);
    if (ranges == NULL) return weir_fail_memory(err);

    weir_str rest = weir_str_of(text);
    for (size_t i = 0; i < count; i++) {
        if (!parse_range(weir_str_cut(&rest, ','), &ranges[i]))
            return weir_fail(err, WEIR_INVALID, "\"%s\" is not a list of cores, such as 0-3,5",
                             text);
    }
    *out = (weir_core_allocation){WEIR_CORES_SET, .set = {ranges, count}};
    return check_ranges(out, err);
}
