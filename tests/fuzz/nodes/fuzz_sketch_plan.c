/* Any bytes as a controller's answer. A plan that is accepted must be one that can run. */
#include "fuzz/fuzz.h"
#include "nodes/processors/asap_sketches/plan.h"

static void check_plan(weir_plan *plan, weir_arena *arena)
{
    const weir_pane_config *panes = &plan->panes;
    WEIR_ASSERT(weir_plan_detach(plan, arena));
    WEIR_ASSERT(weir_sketch_check(&panes->sketch, NULL) == WEIR_OK);
    WEIR_ASSERT(panes->slide_ns > 0 && panes->size_ns % panes->slide_ns == 0);
    WEIR_ASSERT(panes->size_ns <= WEIR_MAX_WINDOW_NS && plan->lateness_ns <= WEIR_MAX_WINDOW_NS);
    WEIR_ASSERT(panes->max_series > 0 && *plan->name != '\0');
    for (size_t i = 0; i < plan->quantiles.count; i++)
        WEIR_ASSERT(plan->quantiles.items[i] >= 0 && plan->quantiles.items[i] <= 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    weir_str own = WEIR_STR("{sketch_type: kll, window_size: 1s, output_metric_name: o}");
    weir_pool pool = {0};
    weir_arena arena = weir_arena_on(&pool);
    weir_yaml *settings;
    WEIR_ASSERT(weir_yaml_parse(own, "own", &arena, &settings, NULL) == WEIR_OK);
    weir_plan_limits limits = {WEIR_METRICS, .ack_was_chosen = true};
    weir_plan_update update;
    weir_error err;
    if (weir_plan_read_update((weir_str){(const char *)data, size}, settings, 7, &limits, &arena,
                              &update, &err) == WEIR_OK &&
        update.has_plan)
        check_plan(&update.plan, &arena);
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
    return 0;
}
