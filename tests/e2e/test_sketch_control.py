"""processor:asap_sketches under a controller, and what `--validate-and-exit` says of its settings."""

import json
import queue
import threading
from http.server import ThreadingHTTPServer

import pytest

from harness import config, generate, sketches, web
from harness.process import PATIENCE_S

# With every field, as ASAP writes one.
CONFIG = {
    "agg_id": 7,
    "sketch_type": "HLLSketch",
    "sketch_params": {"precision": 10.0},
    "mode": "Tumbling",
    "window": {"size": 50, "slide": 0, "allowed_lateness": 0},
    "matchers": [{"name": "", "value": "m", "op": "Equal"}],
    "aggregate_by": [],
    "max_series": 0,
    "on_overflow": "Drop",
    "transmit_sketch": False,
    "quantiles": [],
    "encoding": "ProtoFull",
    "delta_transmission": False,
    "delta_threshold": 0,
    "omit_resource_attrs": False,
    "global_aggregation": False,
    "emit_window_stats": False,
    "metric_name": "distinct",
    "temporality": 1,
}


class Controller(ThreadingHTTPServer):
    """Serves `plan`, with its hash as the entity tag, and queues what it is told."""

    def __init__(self, port):
        super().__init__(("127.0.0.1", port), Handler)
        self.plan = b""
        self.acks, self.unchanged = queue.Queue(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def offer(self, version, *configs):
        self.plan = json.dumps({"version": version, "configs": configs}).encode()

    def end(self):
        self.shutdown()
        self.server_close()


class Handler(web.Handler):
    protocol_version = "HTTP/1.0"  # So that no connection outlives the server.

    def do_GET(self):
        plan = self.server.plan
        if self.headers["if-none-match"] == f'"{hash(plan)}"':
            self.server.unchanged.set()
            self.respond(304)
        else:
            self.respond(200, plan, {"etag": f'"{hash(plan)}"'})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.acks.put((self.path, self.headers["x-agent-id"], body))
        self.respond(200)


def pipeline(port, out_port, **keys):
    node = sketches.node("kll", **{"window_size": "50ms", "transmit_sketch": False, "quantiles": [1]} | keys)
    return config.chain(config.receiver("grpc", port), node, config.exporter("grpc", out_port))


@pytest.mark.threads
def test_a_plan_is_applied_and_acknowledged_and_outlives_bad_plans_and_its_controller(lab):
    controller, destination, port = Controller(lab.port()), lab.destination(), lab.port()
    calling = {"poll_interval": "20ms", "ack_path": "/acks"}
    url = f"http://127.0.0.1:{controller.server_port}/plan"
    keys = {"agg_id": 7, "controller_url": url, "agent_id": "edge-1", "controller": calling}
    weir = lab.weir(pipeline(port, destination.port, **keys), cores=2)
    request = generate.request("metrics", [sketches.gauge("m", [(0, value, {}) for value in (5, 5, 9)])])

    def answer():
        assert lab.sender(port).send(request).ok
        point = sketches.points(destination.items())[-1]
        return point.name, round(point.value)

    assert answer() == ("summary", 9)
    controller.offer(3, CONFIG | {"agg_id": 6, "metric_name": "another's"}, CONFIG)
    assert controller.acks.get(timeout=PATIENCE_S) == ("/acks", "edge-1", {"plan_version": 3})
    assert answer() == ("distinct", 2)
    assert controller.unchanged.wait(PATIENCE_S)

    controller.offer(4, CONFIG | {"sketch_params": {"precision": 40}})
    weir.wait_for_log("keeping the running plan: .*precision")
    controller.plan = b"<html>"
    weir.wait_for_log("keeping the running plan: .*version")
    assert answer() == ("distinct", 2)

    controller.end()
    weir.wait_for_log("cannot get a plan")
    assert answer() == ("distinct", 2)
    assert controller.acks.empty()


@pytest.mark.parametrize(
    ("keys", "status", "words"),
    [
        ({"window_size": "10s"}, 1, "`ack: absorbed` answers senders at once"),
        ({"window_size": "10s", "ack": "emitted"}, 0, ""),
        ({"window": {"allowed_lateness": "1m"}}, 0, "senders wait for the window and its allowed_lateness"),
        ({"sketch_params": {"k": 1e9}}, 1, "26602"),
        ({"group_by": {"a": "attributes["}}, 1, "expected"),
        ({"controller_url": "ftp://127.0.0.1"}, 1, "controller_url"),
        ({"controller_url": "http://127.0.0.1:1", "controller": {"ack_path": "a b"}}, 1, "must start with /"),
    ],
)
def test_validation_checks_all_of_it(lab, keys, status, words):
    file = lab.write(lab.with_admin_port(pipeline(lab.port(), lab.port(), **keys)))
    result = lab.run("-c", file, "--validate-and-exit")
    assert bool(result.returncode) == bool(status)
    assert words in result.stderr
