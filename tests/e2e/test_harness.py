"""The harness itself, with the Collector in weir's place: a check that cannot fail would prove nothing."""

import copy
import sys

import pytest
from grpc import StatusCode

from harness import collector, generate, otlp
from harness.compare import assert_same, difference, items
from harness.otlp import INVALID, OK, UNAVAILABLE, Reply
from harness.senders import grpc_frame, raw_grpc_call


def test_comparison_names_a_changed_field():
    sent = generate.typical("logs")
    changed = copy.deepcopy(sent)
    items(changed)[7].record.severity_text = "ALTERED"
    report = difference(items(sent), items(changed))
    assert "1 are missing or changed" in report
    assert '+record: severity_text: "ALTERED"' in report


def test_comparison_counts_duplicates_and_losses():
    sent = items(generate.typical("logs"))
    assert "1 are unexpected" in difference(sent, [*sent, sent[0]])
    assert "1 are missing" in difference(sent, sent[1:])
    assert difference(sent, sent[::-1]) == ""


def test_comparison_minds_the_order_of_attributes_only_when_asked():
    def one(pairs):
        return items([generate.request("logs", [{"attributes": generate.key_values(pairs)}])])

    assert not difference(one({"a": 1, "b": 2}), one({"b": 2, "a": 1}))
    assert difference(one({"a": 1, "b": 2}), one({"b": 2, "a": 1}), ordered=True)
    assert difference(one({"a": [1, 2]}), one({"a": [2, 1]}))
    assert difference(one({"a": ""}), one({"a": None}))
    assert difference(one({"a": []}), one({"a": None}))


@pytest.mark.parametrize("last_words", ["==1==ERROR: LeakSanitizer: leaks", "a.c:1:2: runtime error: overflow"])
def test_a_sanitizer_report_fails_even_with_a_clean_exit(lab, last_words):
    process = lab.spawn(sys.executable, "-c", f"import sys; print({last_words!r}, file=sys.stderr)")
    with pytest.raises(AssertionError, match="sanitizer"):
        process.wait()


def test_an_unclean_exit_at_sigterm_fails(lab):
    process = lab.spawn(sys.executable, "-c", "import signal; signal.pause()")
    with pytest.raises(AssertionError, match="exited with -15"):
        process.stop()


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_senders_hear_what_destinations_say(lab, protocol):
    authority = lab.authority()
    destination = lab.destination(protocol, identity=authority.issue("server"), mutual=True)
    sender = lab.sender(destination.port, protocol, ca=authority.ca, identity=authority.issue("client"), compress=True)
    [request] = generate.typical("logs", 1)
    replies = [INVALID, Reply(StatusCode.UNAVAILABLE, "later", retry_after_s=2), Reply(rejected=3, message="three")]
    destination.script.extend(replies)
    for said in replies:
        heard = sender.send(request, {"tenant": "blue"})
        assert vars(heard) | {"http_status": None} == vars(said)
    assert destination.arrivals[0].headers["tenant"] == "blue"
    assert_same(items([request]), destination.items(), ordered=True)
    assert not lab.sender(destination.port, protocol, ca=authority.ca).send(request).ok


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_a_destination_stops_while_holding_and_starts_again(lab, protocol):
    destination = lab.destination(protocol)
    [request] = generate.typical("logs", 1)
    destination.script.append(None)
    pending = lab.sender(destination.port, protocol).submit(request)
    destination.wait_for(1)
    destination.stop()
    assert not pending.result().ok
    destination.start()
    assert lab.sender(destination.port, protocol).send(request).ok
    assert destination.count() == 100


def test_portable_data_survives_the_collectors_otap(lab):
    sink = lab.collector_sink("otap")
    requests = [request for signal in otlp.SIGNALS for request in generate.varied(signal, 20, portable=True)]
    lab.collector_sender("otap", sink.port).send_all(requests, in_flight=1)
    assert_same(items(requests), sink.items())


def test_otap_statuses_reach_the_collector_in_any_order(lab):
    destination = lab.destination("otap")
    sender = lab.collector_sender("otap", destination.port, compression="none")
    destination.hold()
    first = sender.submit(generate.typical("logs", 1, 10)[0])
    destination.wait_for(1)
    second = sender.submit(generate.typical("logs", 1, 20)[0])
    early, late = destination.wait_for(2)
    late.answer(OK)
    assert second.result().ok
    early.answer(UNAVAILABLE)
    assert first.result().code == StatusCode.UNAVAILABLE
    assert destination.count() == 20

    sink = lab.collector_sink("otap")
    assert lab.otap_stream(sink.port).exchange(early.body).ok
    assert_same(items(generate.typical("logs", 1, 10)), sink.items())


def test_the_collector_accepts_our_json_and_raw_calls(lab):
    destination, http_port, grpc_port = lab.destination("http"), lab.port(), lab.port()
    receivers = collector.receiver("http", http_port) | collector.receiver("otap", grpc_port)
    lab.collector(collector.chain(receivers, collector.exporter("http", destination.port, encoding="json")))
    as_json, as_frame = generate.typical("traces", 2, 1000)
    assert lab.sender(http_port, "http").send_json(as_json).ok
    assert raw_grpc_call(grpc_port, otlp.SIGNALS["traces"].grpc_path, grpc_frame(as_frame.SerializeToString())).ok
    assert_same(items([as_json, as_frame]), destination.items(), ordered=True)
