"""What a query removes or overwrites appears nowhere in the bytes that weir sends, prints or stores."""

from collections.abc import Iterator

import pyarrow as pa
import pytest

from harness import config, generate, hec
from harness.destinations import Arrival
from harness.generate import any_value, key_values
from harness.lab import Lab
from harness.otap import protobuf_field
from harness.otlp import SIGNALS, Request

# Strings hold SECRET, and so do the eight bytes of this number and of the ids.
NUMBER = int.from_bytes(b"SECRET!!", "little")
TRACES_OF_A_SECRET = [b"SECRET", b"SECRET".hex().encode(), str(NUMBER).encode(), protobuf_field(1, NUMBER)[1:]]

EDITS = """remove attributes["gone"], attributes["number"], attributes["SECRET key"], attributes["card"].pin
    | set attributes["hashed"] = md5(attributes["hashed"]), attributes["faulty"] = attributes["faulty"] + 1
    | rename attributes "new" as "replaced" | apply attributes { where not(starts_with(key, "private.")) }"""
# Records without the mark go through untouched, and so does a whole batch of them.
QUERY = f"""signals | where not(exists(resource.attributes["dropped"])) | where not(exists(attributes["dropped"]))
    | if (exists(resource.attributes["token"])) {{
        remove resource.attributes["token"] | set instrumentation_scope.version = "hidden" | {EDITS}
        | if (is Log) {{ remove body.pin | set event_name = null, span_id = null }}
        else if (is Span) {{ set status.message = "hidden" | apply events {{ {EDITS} }} | apply links {{ {EDITS} }} }}
        else {{ set description = null | apply data_points {{ where not(exists(attributes["dropped"])) | {EDITS} }} }}
    }}"""


def secrets(**more: object) -> list:
    pairs = {key: f"SECRET {key}" for key in ("gone", "hashed", "faulty", "replaced", "private.note")}
    return key_values(pairs | {"number": NUMBER, "SECRET key": 1, "card": {"pin": "SECRET pin"}, "new": "x"} | more)


def record(signal: str, mark: str, attributes: list, hidden: str) -> dict:
    """`mark` is public. `hidden` goes into the fields that the query overwrites."""
    if signal == "logs":
        fields = {"body": any_value({"note": mark, "pin": hidden}), "event_name": hidden}
        return fields | {"attributes": attributes, "span_id": hidden.encode()[:8]}
    if signal == "traces":
        children = {"events": [{"attributes": attributes}], "links": [{"attributes": attributes}]}
        return children | {"name": mark, "attributes": attributes, "status": {"message": hidden}}
    return {"name": mark, "description": hidden, "gauge": {"data_points": [{"as_int": 1, "attributes": attributes}]}}


def with_secrets(signal: str, mark: str) -> Request:
    kept = record(signal, mark, secrets(), "SECRET field")
    doomed = record(signal, "SECRET record", secrets(other="SECRET other", dropped=True), "SECRET dropped")
    if signal == "metrics":
        exemplar = {"as_int": NUMBER, "span_id": b"SECRETid", "filtered_attributes": secrets()}
        point = doomed["gauge"]["data_points"][0] | {"as_int": NUMBER, "exemplars": [exemplar]}
        kept["gauge"]["data_points"].append(point)
    request = generate.request(signal, [doomed, kept, doomed], {"token": "SECRET token"})
    names = SIGNALS[signal]
    getattr(getattr(request, names.resources)[0], names.scopes)[0].scope.version = "SECRET version"
    request.MergeFrom(generate.request(signal, [kept], {"dropped": "SECRET resource"}))
    return request


def without_secrets(signal: str, mark: str) -> Request:
    """It has the same columns, so that an OTAP sender keeps its stream and that stream's dictionaries."""
    attributes = key_values({"a": "b", "c": 2, "d": {"e": "f"}, "g": True})
    request = generate.request(signal, [record(signal, mark, attributes, "harmless")], {"h": "i"})
    names = SIGNALS[signal]
    getattr(getattr(request, names.resources)[0], names.scopes)[0].scope.version = "1"
    return request


def buffers(array: pa.Array) -> Iterator[pa.Buffer]:
    yield from filter(None, array.buffers())
    if hasattr(array, "dictionary"):
        yield from buffers(array.dictionary)
    elif hasattr(array, "field"):
        for index in range(array.type.num_fields):
            yield from buffers(array.field(index))


def wire_bytes(arrival: Arrival) -> bytes:
    """Everything in an arrival, decompressed, with unused dictionary entries and what lies under nulls."""
    columns = [column for table in (arrival.tables or {}).values() for column in table.columns]
    return arrival.body + b"".join(part.to_pybytes() for column in columns for part in buffers(column))


class Everywhere:
    """A weir that runs a processor, and gives the result to every kind of exporter and to a disk buffer."""

    def __init__(self, lab: Lab, source: str, processor: config.Json, splunk: hec.Splunk) -> None:
        self.port, self._splunk = lab.port(), splunk
        self._servers = {protocol: lab.destination(protocol) for protocol in ("grpc", "http", "otap")}
        self._folders = {name: lab.path(name) for name in ("otlp_json", "otlp_proto", "buffer")}
        outputs: dict = {name: config.exporter(name, server.port) for name, server in self._servers.items()}
        for name in ("otlp_json", "otlp_proto"):
            path = self._folders[name] / "{signal}"
            outputs[name] = config.node("exporter:file", path=path, format=name, create_directories=True)
        outputs["hec"] = hec.exporter(splunk.port)
        outputs["console"] = config.node("exporter:console")
        buffer = config.node("processor:durable_buffer", path=self._folders["buffer"])
        outputs["buffer"] = [buffer, config.node("exporter:error", message="so that the buffer keeps everything")]

        fanout = config.node("processor:fanout", destinations=[{"port": name} for name in outputs])
        pipeline = config.branch(processor, fanout, outputs)
        graph = pipeline["groups"]["main"]["pipelines"]["main"]
        graph["nodes"]["in"] = config.receiver(source, self.port)
        graph["connections"].append({"from": "in", "to": "source"})
        self.weir = lab.weir(pipeline)

    def output(self) -> dict[str, bytes]:
        found = {name: b"".join(map(wire_bytes, server.arrivals)) for name, server in self._servers.items()}
        for name, folder in self._folders.items():
            found[name] = b"".join(file.read_bytes() for file in folder.iterdir())
        found["hec"] = b"".join(post.body for post in self._splunk.posts)
        return found | {"console": self.weir.stdout.read_bytes()}

    def assert_clean(self, marks: list[str]) -> None:
        for name, data in self.output().items():
            assert [mark for mark in marks if mark.encode() not in data] == [], name
            leaks = [data[data.index(each) :][:24] for each in TRACES_OF_A_SECRET if each in data]
            assert leaks == [], name
        assert "SECRET" not in self.weir.log


@pytest.fixture
def splunk(lab: Lab) -> Iterator[hec.Splunk]:
    with hec.Splunk(lab.port()) as server:
        yield server


@pytest.mark.parametrize("source", ["grpc", "otap"])
def test_no_output_holds_a_redacted_value(lab: Lab, splunk: hec.Splunk, source: str) -> None:
    everywhere = Everywhere(lab, source, config.transform(QUERY), splunk)
    sender = lab.collector_sender(source, everywhere.port) if source == "otap" else lab.sender(everywhere.port)
    marks = []
    for signal in SIGNALS:
        for make in (with_secrets, without_secrets, with_secrets, without_secrets):
            marks.append(f"public{len(marks)}x")
            assert sender.send(make(signal, marks[-1])).ok
    everywhere.assert_clean(marks)


@pytest.mark.parametrize("source", ["grpc", "otap"])
def test_no_output_holds_what_attribute_took_from_an_exemplar(lab: Lab, splunk: hec.Splunk, source: str) -> None:
    actions = [
        {"action": "delete", "key": "SECRET key", "pattern": "^(private|number$|card$)"},
        {"action": "delete", "key": "gone"},
        {"action": "hash", "key": "hashed"},
        {"action": "update", "key": "faulty", "value": "hidden"},
        {"action": "rename", "source_key": "new", "destination_key": "replaced"},
    ]
    everywhere = Everywhere(lab, source, config.node("processor:attribute", actions=actions), splunk)
    sender = lab.collector_sender(source, everywhere.port) if source == "otap" else lab.sender(everywhere.port)
    point = {"exemplars": [{"as_int": 1, "filtered_attributes": secrets(kept="x")}]}
    kinds = {"gauge": {"as_int": 1}, "histogram": {"count": 1}, "exponential_histogram": {"count": 1}}
    metrics = [{"name": "public", kind: {"data_points": [point | fields]}} for kind, fields in kinds.items()]
    assert sender.send(generate.request("metrics", metrics)).ok
    everywhere.assert_clean(["public"])
    assert everywhere.output()["grpc"].count(b"kept") == len(kinds)


def test_the_search_finds_a_secret_in_every_output(lab: Lab, splunk: hec.Splunk) -> None:
    everywhere = Everywhere(lab, "grpc", config.transform("signals | where true"), splunk)
    request = generate.request("logs", [{"body": any_value("public"), "attributes": key_values({"n": NUMBER})}])
    assert lab.sender(everywhere.port).send(request).ok
    for name, data in everywhere.output().items():
        assert any(each in data for each in TRACES_OF_A_SECRET), name


def test_a_later_batch_of_the_sender_does_carry_the_secret(lab: Lab) -> None:
    destination = lab.destination("otap")
    sender = lab.collector_sender("otap", destination.port, compression="none")
    for signal in SIGNALS:
        assert sender.send(with_secrets(signal, "first")).ok
        assert sender.send(without_secrets(signal, "later")).ok
        assert b"SECRET gone" in wire_bytes(destination.arrivals[-1])


def test_a_value_that_a_later_field_overrides_is_redacted_too(lab: Lab, splunk: hec.Splunk) -> None:
    """Protobuf lets a field repeat, and the last one counts; senders also repeat attribute keys."""
    query = 'logs | remove attributes["gone"] | set body = "hidden", event_name = null, attributes["twice"] = 1'
    everywhere = Everywhere(lab, "grpc", config.transform(query), splunk)

    def message(text: str) -> bytes:
        fields = {"body": any_value(text), "event_name": text, "attributes": key_values({"gone": text, "twice": text})}
        request = generate.request("logs", [fields | {"severity_text": "public"}])
        return request.resource_logs[0].scope_logs[0].log_records[0].SerializeToString()

    request = protobuf_field(1, protobuf_field(2, protobuf_field(2, message("SECRET 1") + message("SECRET 2"))))
    assert lab.sender(everywhere.port).send_bytes("logs", request).ok
    everywhere.assert_clean(["public"])
