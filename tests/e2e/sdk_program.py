"""An application instrumented with the official SDK, which takes its endpoint and TLS from the environment.

usage: sdk_program.py grpc|http
"""

import importlib
import sys

from opentelemetry.logs import SeverityNumber
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor


def exporter(module: str, name: str):
    return getattr(importlib.import_module(f"opentelemetry.exporter.otlp.proto.{sys.argv[1]}.{module}"), name)()


def main() -> None:
    resource = Resource.create({"service.name": "shop"})
    traces, logs = TracerProvider(resource=resource), LoggerProvider(resource=resource)
    traces.add_span_processor(SimpleSpanProcessor(exporter("trace_exporter", "OTLPSpanExporter")))
    logs.add_log_record_processor(SimpleLogRecordProcessor(exporter("_log_exporter", "OTLPLogExporter")))
    reader = PeriodicExportingMetricReader(exporter("metric_exporter", "OTLPMetricExporter"))
    metrics = MeterProvider([reader], resource)

    with traces.get_tracer("till").start_as_current_span("pay", attributes={"items": ["tea", "jam"]}) as span:
        span.add_event("charged", {"amount": 4.5})
        logs.get_logger("till").emit(body="paid in €", severity_number=SeverityNumber.WARN, attributes={"try": 2})
        metrics.get_meter("till").create_counter("orders").add(3, {"paid": True})
        metrics.get_meter("till").create_histogram("wait", "ms").record(12.5)
        print(f"{span.get_span_context().trace_id:032x}")
    for provider in (traces, logs, metrics):
        provider.shutdown()


if __name__ == "__main__":
    main()
