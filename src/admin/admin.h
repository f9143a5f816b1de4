/* The admin port: probes, metrics, the tap and the live page (docs/admin.md). It runs on the loop
 * of the thread that owns the engine, never waits for a core, and does nothing unless asked. */
#pragma once

#include "engine/engine.h"

#define WEIR_ADMIN_DEFAULT_ADDRESS "127.0.0.1:8080"

typedef struct weir_admin weir_admin;

/* Accepts an IP address with a port, "off" and NULL. */
WEIR_NODISCARD weir_status weir_admin_check_address(const char *address, weir_error *err);
WEIR_NODISCARD weir_status weir_admin_check(const weir_config *config, weir_error *err);

/* Call before the first configuration is applied. `address`, unless it is NULL, replaces that
 * configuration's. Borrows all but `config`. It fails if an address was given and is taken;
 * `*out` is then still to be stopped and destroyed. */
WEIR_NODISCARD weir_status weir_admin_create(uv_loop_t *loop, const weir_engine *engine,
                                             const char *address, const weir_config *config,
                                             weir_admin **out, weir_error *err);
/* Call after each configuration that the engine has taken. */
void weir_admin_applied(weir_admin *admin);

/* Call these before and after weir_engine_finish. The second runs the loop to its end, so the
 * owner must have closed its own handles. Both accept NULL. */
void weir_admin_stop(weir_admin *admin);
void weir_admin_destroy(weir_admin *admin);
