"""The file and console exporters, and `weir send`, which reads what they write."""

import gzip
import json
import os
import signal

import pytest
from grpc import StatusCode

from harness import config, generate, otlp
from harness.compare import assert_same, items
from harness.otlp import INVALID, OK, UNAVAILABLE, Reply
from harness.wiring import every_protocol, in_front_of, logs

PROTOCOL_FLAGS = {"grpc": "--protocol=otlp", "http": "--protocol=otlp-http", "otap": "--protocol=otap"}
both_formats = pytest.mark.parametrize("form", ["otlp_json", "otlp_proto"])


def read(file, form, name="logs"):
    if form == "otlp_proto":
        return items(otlp.load(name, file.read_bytes()))
    return items(otlp.from_json(name, line) for line in file.read_bytes().splitlines())


@both_formats
def test_what_is_acked_is_in_the_file_and_can_be_sent_again(lab, form):
    folder, destination, everything = lab.path("new"), lab.destination(), []
    sender, _ = in_front_of(
        lab, config.node("exporter:file", path=folder / "{signal}", format=form, create_directories=True)
    )
    for name in otlp.SIGNALS:
        sender.send_all(requests := generate.varied(name) + generate.typical(name))
        assert_same(items(requests), read(folder / name, form, name))
        assert (
            lab.run("send", "--file", folder / name, f"--signal={name}", f"127.0.0.1:{destination.port}").returncode
            == 0
        )
        everything += requests
    assert_same(items(everything), destination.items())


@both_formats
def test_a_file_survives_a_torn_tail_a_reload_and_rotation(lab, form):
    file = lab.path("out")
    sender, weir = in_front_of(lab, config.node("exporter:file", path=file, format=form, open_mode="truncate"))
    assert sender.send(logs(seed=1)) == OK
    weir.send_signal(signal.SIGHUP)
    weir.wait_for_log("reloaded")
    assert sender.send(logs(seed=2)) == OK
    weir.stop()
    file.write_bytes(file.read_bytes() + file.read_bytes()[:50])

    sender, _ = in_front_of(lab, config.node("exporter:file", path=file, format=form))
    assert sender.send(logs(seed=3)) == OK
    rotated = file.rename(lab.path("rotated"))
    assert sender.send(logs(seed=4)) == OK
    assert_same(items(logs(seed=seed) for seed in (1, 2, 3)), read(rotated, form))
    assert_same(items([logs(seed=4)]), read(file, form))


def test_a_full_disk_is_a_retryable_error(lab):
    reply = in_front_of(lab, config.node("exporter:file", path="/dev/full"))[0].send(logs())
    assert (reply.code, "No space" in reply.message) == (StatusCode.UNAVAILABLE, True)


def test_a_foreign_file_is_left_alone(lab):
    file = lab.write("my notes, with no newline")
    chain = config.chain(config.receiver("grpc", lab.port()), config.node("exporter:file", path=file))
    result = lab.run("-c", lab.write(lab.with_admin_port(chain)), "--num-cores=1")
    assert (result.returncode, file.name in result.stderr, file.read_text()) == (1, True, "my notes, with no newline")


@pytest.mark.parametrize("style", ["pretty", "record_json"])
def test_the_console_keeps_a_records_text_on_its_line(lab, style):
    sender, weir = in_front_of(lab, config.node("exporter:console", format=style))
    body = 'one\ntwo \x1b[31m"red"'
    assert sender.send(generate.request("logs", [{"body": {"string_value": body}}], {"host": "a"})) == OK
    lines = weir.stdout.read_text().splitlines()
    if style == "pretty":
        assert lines == ['resource attributes={"host":"a"}', "  scope", f"    log body={json.dumps(body)}"]
    else:
        assert [json.loads(line) for line in lines] == [
            {"body": body, "scope": {}, "resource": {"attributes": {"host": "a"}}}
        ]


@every_protocol
def test_send_speaks_mutual_tls_with_every_header(lab, protocol):
    own = lab.authority().issue("own")
    destination = lab.destination(protocol, identity=own, mutual=True)
    tls = ["--ca-file", own.ca, "--cert-file", own.cert, "--key-file", own.key]
    flags = ["--generate=traces", "--requests=3", "--items=7", "--header=X-One: a: b", "--header", "x-two:2"]
    result = lab.run("send", PROTOCOL_FLAGS[protocol], *tls, *flags, f"localhost:{destination.port}")
    assert (result.returncode, "3 acked, 0 nacked" in result.stdout, destination.count()) == (0, True, 21)
    assert {(each.headers["x-one"], each.headers["x-two"]) for each in destination.arrivals} == {("a: b", "2")}


@pytest.mark.parametrize(
    ("reply", "flags", "status", "counts"),
    [
        (UNAVAILABLE, [], 1, "1 acked, 1 nacked, 0 retries"),
        (UNAVAILABLE, ["--retry"], 0, "2 acked, 0 nacked, 1 retries"),
        (INVALID, ["--retry"], 1, "1 acked, 1 nacked, 0 retries"),
        (Reply(rejected=1), ["--retry"], 1, "1 acked, 1 nacked, 0 retries"),
    ],
)
def test_send_succeeds_only_if_everything_was_acked(lab, reply, flags, status, counts):
    destination = lab.destination()
    destination.script.append(reply)
    result = lab.run(
        "send", "-f", lab.write(otlp.dump([logs()])), "--passes=2", *flags, f"127.0.0.1:{destination.port}"
    )
    assert (result.returncode, counts in result.stdout) == (status, True)


def test_send_passes_on_each_line_of_a_pipe_as_it_comes(lab):
    destination, pipe = lab.destination(), lab.path("pipe")
    os.mkfifo(pipe)
    process = lab.spawn(lab.binary, "send", "-f", pipe, f"127.0.0.1:{destination.port}")
    with pipe.open("w") as writer:
        for count in (1, 2):
            print(otlp.to_json(logs(seed=count)), file=writer, flush=True)
            destination.wait_for(count)
    assert process.wait() == 0


def test_send_reports_a_file_that_is_cut_short_after_sending_its_start(lab):
    destination = lab.destination()
    result = lab.run("send", "-f", lab.write(otlp.dump([logs(), logs()])[:-1]), f"127.0.0.1:{destination.port}")
    assert (result.returncode, "request 2" in result.stderr, destination.count()) == (1, True, 5)


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda text: text.encode("utf-16"), "UTF-16"),
        (lambda text: gzip.compress(text.encode()), "gzip"),
        (lambda text: f"[{text}]", "JSON array"),
        (lambda text: f"# Monday\n{text}", "neither with '{'"),
    ],
)
def test_a_file_in_another_form_is_named_as_such(lab, save, cause):
    result = lab.run("query", "logs | where true", lab.write(save(otlp.to_json(logs()))))
    assert (result.returncode, cause in result.stderr) == (1, True)
