"""Bad input gets a permanent refusal that names its cause, and weir goes on serving."""

import gzip
import random
import re

import pyarrow as pa
import pytest
from grpc import StatusCode

from harness import config, generate, otap, otlp, recording
from harness.compare import assert_same, items
from harness.otap import protobuf_field
from harness.senders import grpc_frame, raw_grpc_call

LOGS = otlp.SIGNALS["logs"]
[GOOD] = generate.typical("logs", 1, 8)
GOOD_BYTES = GOOD.SerializeToString()
MIB = 1 << 20
TOO_LARGE = StatusCode.RESOURCE_EXHAUSTED


def with_record(record):
    """A request around the bytes of one log record."""
    return protobuf_field(1, protobuf_field(2, protobuf_field(2, record)))


def nested(levels):
    """A request whose body is a string inside `levels` arrays."""
    value = protobuf_field(1, b"core")
    for _ in range(levels):
        value = protobuf_field(5, protobuf_field(1, value))
    return with_record(protobuf_field(5, value))


def of_size(size):
    return with_record(protobuf_field(5, protobuf_field(1, b"x" * size)))


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


class Gateway:
    """weir with a receiver for each protocol."""

    def __init__(self, lab, **keys):
        self.lab, self.destination = lab, lab.destination()
        self.ports = {protocol: lab.port() for protocol in ("grpc", "http", "otap")}
        nodes = {name: config.receiver(name, port, **keys.get(name, {})) for name, port in self.ports.items()}
        connections = [(name, "out") for name in nodes]
        lab.weir(config.pipeline(nodes | {"out": config.exporter("grpc", self.destination.port)}, connections))

    def send(self, protocol, body, headers=None):
        return self.lab.sender(self.ports[protocol], protocol).send_bytes("logs", body, headers)

    def assert_refused(self, reply, cause, code=StatusCode.INVALID_ARGUMENT):
        """Also checks that nothing was passed on, and that the next request is."""
        assert (reply.code, reply.retry_after_s) == (code, None), reply
        assert re.search(cause, reply.message, re.IGNORECASE), reply
        assert self.send("grpc", GOOD_BYTES).ok
        assert_same(items([GOOD]), self.destination.items())


CUT = "truncated|cut short|ends|past the end|incomplete"
MALFORMED = {
    "truncated": (GOOD_BYTES[:-5], CUT),
    "inner-length-too-long": (with_record(b"\x1a\x7fINFO"), CUT),
    "attribute-truncated": (with_record(protobuf_field(6, b"\x0a\x09key")), CUT),
    "endless-varint": (with_record(b"\x10" + b"\xff" * 11), "varint"),
    "unknown-wire-type": (with_record(b"\x17"), "wire type"),
    "field-zero": (with_record(b"\x00\x00"), "field"),
    "nested-too-deep": (nested(5000), "nest|deep"),
}


@pytest.mark.parametrize("protocol", ["grpc", "http"])
@pytest.mark.parametrize("name", MALFORMED)
def test_malformed_protobuf_is_refused(lab, protocol, name):
    gateway, (body, cause) = Gateway(lab), MALFORMED[name]
    gateway.assert_refused(gateway.send(protocol, body), cause)


def test_values_may_nest_to_the_limit_and_no_further(lab):
    port = lab.port()
    lab.weir(config.chain(config.receiver("grpc", port), config.node("exporter:noop")))
    sender = lab.sender(port)
    assert sender.send_bytes("logs", nested(63)).ok
    assert sender.send_bytes("logs", nested(65)).code == StatusCode.INVALID_ARGUMENT


BAD_FRAMES = {
    "short-prefix": (b"\x00\x00", {}, CUT),
    "short-message": (grpc_frame(GOOD_BYTES)[:-1], {}, CUT),
    "no-message": (b"", {}, "message"),
    "two-messages": (grpc_frame(GOOD_BYTES) * 2, {}, "message"),
    "unknown-flag": (b"\x07" + grpc_frame(GOOD_BYTES)[1:], {}, "byte 7"),
    "compressed-without-encoding": (grpc_frame(gzip.compress(GOOD_BYTES), True), {}, "encoding"),
    "not-gzip": (grpc_frame(GOOD_BYTES, True), {"grpc-encoding": "gzip"}, "gzip"),
    "truncated-zstd": (grpc_frame(zstd(GOOD_BYTES)[:-4], True), {"grpc-encoding": "zstd"}, "zstd"),
}


@pytest.mark.parametrize("name", BAD_FRAMES)
def test_malformed_grpc_framing_is_refused(lab, name):
    gateway, (body, headers, cause) = Gateway(lab), BAD_FRAMES[name]
    reply = raw_grpc_call(gateway.ports["grpc"], LOGS.grpc_path, body, headers)
    assert reply.code in (StatusCode.INVALID_ARGUMENT, StatusCode.INTERNAL)  # OTLP retries neither.
    gateway.assert_refused(reply, cause, reply.code)


@pytest.mark.parametrize("protocol", ["grpc", "http"])
@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("zstd", zstd)], ids=["gzip", "zstd"])
def test_the_size_limit_applies_after_decompression(lab, protocol, encoding, compress):
    gateway = Gateway(lab)

    def send(body):
        if protocol == "http":
            return gateway.send("http", compress(body), {"content-encoding": encoding})
        frame = grpc_frame(compress(body), True)
        return raw_grpc_call(gateway.ports["grpc"], LOGS.grpc_path, frame, {"grpc-encoding": encoding})

    gateway.assert_refused(send(of_size(64 * MIB)), "limit|larger|exceed|more than", TOO_LARGE)
    assert send(GOOD_BYTES).ok
    assert_same(items([GOOD, GOOD]), gateway.destination.items(), ordered=True)


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_the_size_limit_is_configurable(lab, protocol):
    size = len(GOOD_BYTES)
    gateway = Gateway(lab, grpc={"max_decoding_message_size": size}, http={"max_request_body_size": size})
    gateway.assert_refused(gateway.send(protocol, of_size(size)), str(size), TOO_LARGE)
    assert gateway.send(protocol, GOOD_BYTES).ok


def first_batch():
    return otap.Batch.parse(recording.load("logs")[1][0])


def with_ipc(change):
    batch = first_batch()
    batch.payloads[-1].ipc = change(batch.payloads[-1].ipc)
    return batch


BAD_BATCHES = {
    "truncated-envelope": (lambda: first_batch().serialize()[:-9], f"{CUT}|malformed"),
    "truncated-ipc": (lambda: with_ipc(lambda ipc: ipc[: len(ipc) // 2]), f"{CUT}|IPC"),
    "not-ipc": (lambda: with_ipc(lambda _: b"these bytes are not Arrow"), "IPC|Arrow"),
    "no-schema": (lambda: recording.load("logs")[1][1], "schema"),
    "another-signal": (lambda: recording.load("traces")[1][0], "SPAN|signal|payload"),
}


@pytest.mark.parametrize("name", BAD_BATCHES)
def test_malformed_otap_is_refused(lab, name):
    gateway, (make, cause) = Gateway(lab), BAD_BATCHES[name]
    gateway.assert_refused(lab.otap_stream(gateway.ports["otap"]).exchange(make()), cause)
    assert lab.otap_stream(gateway.ports["otap"]).exchange(first_batch()).ok


def damaged(message, rng):
    result = bytearray(message)
    for _ in range(rng.randint(1, 3)):
        result[rng.randrange(len(result))] = rng.choice([0, 0x80, 0xFF, rng.randrange(256)])
    return bytes(result)


@pytest.mark.parametrize("signal", otlp.SIGNALS)
def test_whatever_weir_accepts_of_damaged_requests_it_passes_on_intact(lab, signal):
    """pyarrow validates each table that leaves, and a refusal there would come back as UNAVAILABLE."""
    destination, rng = lab.destination("otap"), random.Random(1)
    sender = lab.sender(lab.forwarder("weir", "grpc", "otap", destination.port))
    message = generate.varied(signal, 1, 6, seed=3)[0].SerializeToString()
    codes = {sender.send_bytes(signal, damaged(message, rng)).code for _ in range(150)}
    assert codes == {StatusCode.OK, StatusCode.INVALID_ARGUMENT}


@pytest.mark.parametrize("signal", otlp.SIGNALS)
def test_whatever_weir_accepts_of_damaged_batches_it_passes_on_intact(lab, signal):
    destination, rng = lab.destination(), random.Random(1)
    port, message = lab.forwarder("weir", "otap", "grpc", destination.port), recording.load(signal)[1][0]
    codes = {lab.otap_stream(port, signal).exchange(damaged(message, rng)).code for _ in range(60)}
    assert codes - {TOO_LARGE} == {StatusCode.OK, StatusCode.INVALID_ARGUMENT}
    assert destination.items()
