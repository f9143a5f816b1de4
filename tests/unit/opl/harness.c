#include "unit/opl/harness.h"

#include "pdata/text.h"
#include "unit/pdata/dump.h"
#include "unit/test.h"

static weir_status keep_outputs(void *context, const weir_opl_output *outputs, size_t count,
                                WEIR_UNUSED weir_error *err)
{
    harness *h = context;
    h->router_calls++;
    for (size_t i = 0; i < count; i++) {
        WEIR_ASSERT(outputs[i].batch->records > 0);
        WEIR_ASSERT(i == 0 || outputs[i].port + 1 > outputs[i - 1].port + 1);
        if (h->output_count == HARNESS_MAX_OUTPUTS) return WEIR_FULL;
        weir_batch_ref(outputs[i].batch);
        h->outputs[h->output_count++] = outputs[i];
    }
    return WEIR_OK;
}

uint64_t harness_now(WEIR_UNUSED void *context)
{
    return UINT64_C(1780315200123456789);
}

static uint64_t next_random(void *random)
{
    return weir_random_next(random);
}

weir_status harness_try_start(harness *h, weir_pool *pool, weir_str query, weir_opl_options options,
                              weir_error *err)
{
    *h = (harness){.pool = pool};
    options.any_port = true;
    options.default_port = "default";
    weir_opl_extensions extensions = {{keep_outputs, h}, {harness_now}, {next_random, &h->random}};
    WEIR_TRY(weir_opl_compile(query, &options, pool, &h->plan, NULL, err));
    return weir_opl_state_create(h->plan, &extensions, pool, &h->state, err);
}

void harness_start(harness *h, weir_pool *pool, const char *query, weir_opl_options options)
{
    weir_error err;
    assert_ok(harness_try_start(h, pool, weir_str_of(query), options, &err), err);
}

void harness_run(harness *h, weir_batch *batch)
{
    weir_error err;
    assert_ok(weir_opl_run(h->state, batch, &err), err);
}

void harness_clear(harness *h)
{
    while (h->output_count > 0)
        weir_batch_unref(h->outputs[--h->output_count].batch);
}

void harness_finish(harness *h)
{
    harness_clear(h);
    weir_opl_state_destroy(h->state);
    weir_opl_plan_destroy(h->plan);
}

static const char *port_of(const harness *h, size_t output)
{
    uint32_t port = h->outputs[output].port;
    return port == WEIR_OPL_DEFAULT_PORT ? "default" : weir_opl_port_name(h->plan, port);
}

const char *harness_dump(const harness *h, weir_arena *arena, const char *port, unsigned flags)
{
    weir_batch *batches[HARNESS_MAX_OUTPUTS];
    size_t count = 0;
    for (size_t i = 0; i < h->output_count; i++)
        if (strcmp(port_of(h, i), port) == 0) batches[count++] = h->outputs[i].batch;
    return dump_batches(arena, batches, count, flags);
}

const char *harness_text(const harness *h, weir_arena *arena, bool groups)
{
    weir_writer full = weir_writer_on(h->pool), kept = weir_writer_on(h->pool);
    weir_error err;
    for (size_t i = 0; i < h->output_count; i++) {
        weir_write_format(&full, "--- %s\n", port_of(h, i));
        assert_ok(weir_batch_write_text(h->outputs[i].batch, WEIR_TEXT_PRETTY, &full, &err), err);
    }
    for (weir_str rest = weir_writer_str(&full); rest.len > 0;) {
        weir_str line = weir_str_trim(weir_str_cut(&rest, '\n'));
        if (groups || !(weir_str_starts_with(line, WEIR_STR("resource")) ||
                        weir_str_starts_with(line, WEIR_STR("scope"))))
            weir_write_format(&kept, "%.*s\n", WEIR_STR_ARGS(line));
    }
    const char *text = weir_arena_copy(arena, weir_writer_str(&kept));
    assert_non_null(text);
    weir_writer_release(&full);
    weir_writer_release(&kept);
    return text;
}

weir_batch *harness_convert(weir_batch *batch, weir_form form)
{
    weir_batch *converted;
    weir_error err;
    assert_ok(weir_batch_convert(batch, form, NULL, &converted, &err), err);
    return converted;
}
