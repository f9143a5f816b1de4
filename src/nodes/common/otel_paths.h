/* Where OTLP and OTAP serve each signal. */
#pragma once

#include "pdata/fields.h"

typedef struct weir_otel_paths {
    const char *otlp_grpc, *otlp_http, *otap;
} weir_otel_paths;

static inline const weir_otel_paths *weir_otel_paths_of(weir_signal signal)
{
    static const weir_otel_paths paths[WEIR_SIGNAL_COUNT] = {
        [WEIR_LOGS] = {"/opentelemetry.proto.collector.logs.v1.LogsService/Export", "/v1/logs",
                       "/opentelemetry.proto.experimental.arrow.v1.ArrowLogsService/ArrowLogs"},
        [WEIR_TRACES] =
            {"/opentelemetry.proto.collector.trace.v1.TraceService/Export", "/v1/traces",
             "/opentelemetry.proto.experimental.arrow.v1.ArrowTracesService/ArrowTraces"},
        [WEIR_METRICS] =
            {"/opentelemetry.proto.collector.metrics.v1.MetricsService/Export", "/v1/metrics",
             "/opentelemetry.proto.experimental.arrow.v1.ArrowMetricsService/ArrowMetrics"},
    };
    return &paths[signal];
}
