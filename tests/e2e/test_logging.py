"""weir's own log: its two formats, its levels, and the folding of repeats."""

import json
import re
from datetime import datetime

from grpc import StatusCode

from harness import config, generate
from harness.admin import Admin
from harness.otlp import Reply

LOGS = generate.typical("logs", 1, 5)[0]
FORGERY = 'a "quote"\n2026-01-01T00:00:00.000Z error weir: forged \x1b[2J'


def refuse(lab, reasons, **logs):
    """Runs a weir whose destination refuses one request with each reason."""
    destination, port = lab.destination(), lab.port()
    nodes = config.chain(config.receiver("grpc", port), config.exporter("grpc", destination.port))
    weir = lab.weir(nodes | {"engine": {"telemetry": {"logs": logs}, "observability": {}}})
    sender = lab.sender(port)
    destination.script.extend(Reply(StatusCode.UNAVAILABLE, reason) for reason in reasons)
    assert not any(sender.send(LOGS).ok for _ in reasons)
    return weir


def test_repeats_are_folded_and_their_count_follows_unprompted(lab):
    weir = refuse(lab, [f"shard {number} is down" for number in range(100)] + ["another fault"])
    weir.wait_for_log(r"is down \(\d+ more like this\)")
    problems = Admin(weir).get("/api/v1/overview").json["problems"]
    assert [(each["source"], each["count"]) for each in problems[:2]] == [("n1", 1), ("n1", 100)]
    weir.stop()
    lines = re.findall(r"warn  n1: .*shard \d+ is down(?: \((\d+) more like this\))?", weir.log)
    assert sum(int(repeats or 1) for repeats in lines) == 100
    assert len(lines) < 10
    assert weir.log.count("another fault") == 1


def test_a_peer_cannot_forge_a_plain_line(lab):
    weir = refuse(lab, [FORGERY])
    weir.wait_for_log("forged")
    assert r'a "quote"\x0a2026-01-01T00:00:00.000Z error weir: forged \x1b[2J' in weir.log


def test_in_json_every_line_from_the_first_to_the_last_is_an_object(lab):
    weir = refuse(lab, [FORGERY] * 5, format="json")
    weir.stop()
    lines = [json.loads(line) for line in weir.log.splitlines()]
    assert all(datetime.fromisoformat(line["time"]).tzinfo for line in lines)
    assert "observability" in lines[0]["message"]
    refusals = [line for line in lines if line["message"].endswith(FORGERY)]
    assert {(line["level"], line["source"]) for line in refusals} == {("warn", "n1")}
    assert sum(line.get("repeats", 1) for line in refusals) == 5


def test_a_fault_in_the_file_is_told_in_the_format_that_it_asks_for(lab):
    nodes = config.chain(config.receiver("grpc", lab.port()), config.node("exporter:nope"))
    result = lab.run("-c", lab.write(nodes | {"engine": {"telemetry": {"logs": {"format": "json"}}}}))
    line = json.loads(result.stderr)
    assert (result.returncode, line["level"]) == (1, "error")
    assert "nope" in line["message"]


def test_the_level_hides_what_is_below_it(lab):
    weir = refuse(lab, ["a fault"], level="error")
    weir.stop()
    assert "a fault" not in weir.log
    assert "serving" not in weir.log
