/* Compiling, and what a host can ask of a plan. */
#include "opl/compiler.h"
#include "opl/regex.h"

/* Compiles a query, or an expression if there is a `subject`. */
static bool run_passes(opl_compiler *compiler, weir_str text, const weir_opl_subject *subject)
{
    weir_opl_plan *plan = compiler->plan;
    uint32_t limit = WEIR_OPL_MAX_TEXT_BYTES * (compiler->options->written_by_host ? 2 : 1);
    weir_str kept = weir_str_head(text, limit);
    plan->text = (weir_str){weir_arena_copy(&plan->arena, kept), kept.len};
    if (plan->text.ptr == NULL) return weir_opl_out_of_memory(compiler);
    if (text.len > kept.len)
        return weir_opl_refuse(compiler, limit, "the text passes the limit of %u bytes here",
                               limit);

    if (subject == NULL)
        return weir_opl_parse(compiler) && weir_opl_check(compiler) && weir_opl_lay_out(compiler);
    plan->standalone = true;
    plan->signals = subject->data_points ? 1 << WEIR_METRICS : subject->signals;
    return weir_opl_parse_standalone(compiler) && weir_opl_check_standalone(compiler, *subject) &&
           weir_opl_lay_out(compiler);
}

static weir_status compile(weir_str text, const weir_opl_options *options,
                           const weir_opl_subject *subject, weir_pool *pool, weir_opl_plan **out,
                           weir_opl_place *place, weir_error *err)
{
    *out = NULL;
    weir_opl_plan *plan = WEIR_NEW(pool, weir_opl_plan);
    if (plan == NULL) return weir_fail_memory(err);
    plan->arena = weir_arena_on(pool);
    plan->deterministic = true;

    opl_compiler compiler = {.plan = plan, .options = options, .err = err};
    bool compiled = run_passes(&compiler, text, subject);
    WEIR_ASSERT(compiled == (compiler.status == WEIR_OK));
    if (place != NULL) *place = compiler.place;
    if (compiled)
        *out = plan;
    else
        weir_opl_plan_destroy(plan);
    return compiler.status;
}

weir_status weir_opl_compile(weir_str text, const weir_opl_options *options, weir_pool *pool,
                             weir_opl_plan **out, weir_opl_place *place, weir_error *err)
{
    return compile(text, options, NULL, pool, out, place, err);
}

weir_status weir_opl_compile_expression(weir_str text, weir_opl_subject subject, weir_pool *pool,
                                        weir_opl_plan **out, weir_opl_place *place, weir_error *err)
{
    return compile(text, &(weir_opl_options){0}, &subject, pool, out, place, err);
}

void weir_opl_plan_destroy(weir_opl_plan *plan)
{
    if (plan == NULL) return;
    weir_opl_regexes_destroy(plan->regexes);
    weir_free(plan->columns);
    weir_free(plan->ports);
    weir_free(plan->infos);
    weir_arena_release(&plan->arena);
    weir_free(plan);
}

bool weir_opl_is_deterministic(const weir_opl_plan *plan)
{
    return plan->deterministic;
}

bool weir_opl_has_line_comment(const weir_opl_plan *plan)
{
    return plan->has_line_comment;
}

bool weir_opl_reads_signal(const weir_opl_plan *plan, weir_signal signal)
{
    return (plan->signals >> signal & 1) != 0;
}

const char *weir_opl_port_name(const weir_opl_plan *plan, uint32_t port)
{
    WEIR_ASSERT(port < plan->port_count);
    return plan->ports[port].name;
}

bool weir_opl_uses_port(const weir_opl_plan *plan, uint32_t port)
{
    if (port == WEIR_OPL_DEFAULT_PORT) return plan->uses_default_port;
    return port < plan->port_count && plan->ports[port].used;
}

size_t weir_opl_stage_count(const weir_opl_plan *plan)
{
    return plan->info_count;
}

weir_opl_stage_info weir_opl_stage(const weir_opl_plan *plan, size_t stage)
{
    WEIR_ASSERT(stage < plan->info_count);
    return plan->infos[stage];
}
