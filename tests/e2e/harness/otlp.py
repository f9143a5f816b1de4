"""The three signals, what a server may reply, and requests as files and as JSON."""

import base64
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from google.protobuf import json_format
from google.rpc import error_details_pb2, status_pb2
from grpc import StatusCode
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

# An Export{Logs,Trace,Metrics}ServiceRequest.
Request = Any


@dataclass(frozen=True)
class Signal:
    """Everything that is spelled differently for each signal."""

    name: str
    request: Any
    response: Any
    service: str
    resources: str
    scopes: str
    records: str
    rejected: str

    @property
    def grpc_path(self) -> str:
        return f"/opentelemetry.proto.collector.{self.service}/Export"

    @property
    def http_path(self) -> str:
        return f"/v1/{self.name}"

    @property
    def otap_path(self) -> str:
        method = f"Arrow{self.name.title()}"
        return f"/opentelemetry.proto.experimental.arrow.v1.{method}Service/{method}"


SIGNALS = {
    "logs": Signal(
        "logs",
        logs_service_pb2.ExportLogsServiceRequest,
        logs_service_pb2.ExportLogsServiceResponse,
        service="logs.v1.LogsService",
        resources="resource_logs",
        scopes="scope_logs",
        records="log_records",
        rejected="rejected_log_records",
    ),
    "traces": Signal(
        "traces",
        trace_service_pb2.ExportTraceServiceRequest,
        trace_service_pb2.ExportTraceServiceResponse,
        service="trace.v1.TraceService",
        resources="resource_spans",
        scopes="scope_spans",
        records="spans",
        rejected="rejected_spans",
    ),
    "metrics": Signal(
        "metrics",
        metrics_service_pb2.ExportMetricsServiceRequest,
        metrics_service_pb2.ExportMetricsServiceResponse,
        service="metrics.v1.MetricsService",
        resources="resource_metrics",
        scopes="scope_metrics",
        records="metrics",
        rejected="rejected_data_points",
    ),
}


def signal_of(request: Request) -> Signal:
    return next(signal for signal in SIGNALS.values() if isinstance(request, signal.request))


GRPC_CODES = {code.value[0]: code for code in StatusCode}
HTTP_STATUSES = {
    StatusCode.OK: 200,
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.UNIMPLEMENTED: 404,
    StatusCode.RESOURCE_EXHAUSTED: 413,
    StatusCode.INTERNAL: 500,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}


@dataclass(frozen=True)
class Reply:
    """An answer in any protocol: what a destination gives, and what a sender gets.

    With OK, `rejected` and `message` are a partial success. `retry_after_s` is RetryInfo or
    Retry-After. Over HTTP the code maps to and from `http_status`, which a destination may set.
    """

    code: StatusCode = StatusCode.OK
    message: str = ""
    rejected: int = 0
    retry_after_s: float | None = None
    http_status: int | None = None

    @property
    def ok(self) -> bool:
        """Full success."""
        return self.code == StatusCode.OK and self.rejected == 0

    def body(self, signal: Signal) -> Any:
        """The export response, or a google.rpc.Status for a refusal."""
        if self.code == StatusCode.OK:
            partial = {signal.rejected: self.rejected, "error_message": self.message}
            return signal.response(partial_success=partial if self.rejected or self.message else None)
        status = status_pb2.Status(code=self.code.value[0], message=self.message)
        if self.retry_after_s is not None:
            info = error_details_pb2.RetryInfo()
            info.retry_delay.FromMilliseconds(round(self.retry_after_s * 1000))
            status.details.add().Pack(info)
        return status


OK = Reply()
UNAVAILABLE = Reply(StatusCode.UNAVAILABLE, "the destination is busy")
INVALID = Reply(StatusCode.INVALID_ARGUMENT, "the destination dislikes this data")


def join_frames(messages: Iterable[bytes]) -> bytes:
    """The file format of requests and of OTAP streams: each message after its big-endian u32 length."""
    return b"".join(len(message).to_bytes(4, "big") + message for message in messages)


def split_frames(data: bytes) -> list[bytes]:
    messages, start = [], 0
    while start < len(data):
        end = start + 4 + int.from_bytes(data[start : start + 4], "big")
        if end > len(data):
            raise ValueError(f"the frame at byte {start} is cut short")
        messages.append(data[start + 4 : end])
        start = end
    return messages


def dump(requests: Iterable[Request]) -> bytes:
    return join_frames(request.SerializeToString() for request in requests)


def load(signal: str, data: bytes) -> list[Request]:
    return [SIGNALS[signal].request.FromString(message) for message in split_frames(data)]


def _recode_ids(value: Any, recode: Callable[[str], str]) -> Any:
    """OTLP JSON differs from protobuf's in writing ids as hex rather than base64."""
    if isinstance(value, list):
        return [_recode_ids(member, recode) for member in value]
    if isinstance(value, dict):
        ids = ("traceId", "spanId", "parentSpanId")
        return {key: recode(each) if key in ids else _recode_ids(each, recode) for key, each in value.items()}
    return value


def to_json(request: Request) -> str:
    plain = json_format.MessageToDict(request, use_integers_for_enums=True)
    return json.dumps(_recode_ids(plain, lambda text: base64.b64decode(text).hex()))


def from_json(signal: str, text: str | bytes) -> Request:
    plain = _recode_ids(json.loads(text), lambda digits: base64.b64encode(bytes.fromhex(digits)).decode())
    return json_format.ParseDict(plain, SIGNALS[signal].request())
