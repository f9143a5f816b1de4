/* A snapshot in Prometheus's text format. */
#pragma once

#include "admin/snapshot.h"

#define WEIR_METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

void weir_metrics_write(const weir_snapshot *snapshot, weir_writer *out);
