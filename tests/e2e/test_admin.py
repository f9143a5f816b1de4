"""The admin port: its address, its probes and who may use it."""

import base64
import contextlib
import ctypes
import os
import random
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import config, generate, hec
from harness.admin import Admin
from harness.otlp import UNAVAILABLE
from harness.tools import MissingExtraError
from harness.waiting import poll_until

LOGS = generate.typical("logs", 1, 20)[0]
OPEN = ["/livez", "/readyz", "/metrics", "/api/v1/livez", "/api/v1/readyz", "/api/v1/telemetry/metrics"]
GUARDED = ["/", "/main.js", "/status", "/api/v1/status", "/api/v1/overview", "/api/v1/tap?node=n0"]
SIZE_LIMITS = {"grpc": {}, "otap": {}, "http": {"max_request_body_size": "16MiB"}}
TOKEN = "open-sesame"
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT, WAIT_ALL = 17, 0x4206, 0x4207, 0x40000000


def idle(lab, **admin):
    """A configuration with nothing to do. Its admin port is the default unless a key says otherwise."""
    nodes = config.chain(config.receiver("grpc", lab.port()), config.node("exporter:noop"))
    return nodes | {"engine": {"http_admin": admin}}


def forwarding(lab, source="grpc", cores=1, **keys):
    """Returns weir, its destination and its receiver's port."""
    destination, port = lab.destination(), lab.port()
    receiver = hec.receiver(port) if source == "hec" else config.receiver(source, port, **SIZE_LIMITS[source])
    exporter = config.exporter("grpc", destination.port, max_message_size="16MiB")
    weir = lab.weir(config.chain(receiver, exporter) | keys, cores=cores)
    return weir, destination, port


def limiter(**keys):
    return {"resources": {"memory_limiter": {"mode": "enforce"} | keys}}


def statuses(admin, paths, **headers):
    return {admin.get(path, "HEAD", **headers).status for path in paths}


@contextlib.contextmanager
def one_core_stopped(weir):
    """Stops one thread of our own child, as a debugger would. Gives the core's number."""
    names = {task.read_text().strip(): int(task.parent.name) for task in Path(f"/proc/{weir.pid}/task").glob("*/comm")}
    name = max(name for name in names if name.startswith("weir-core-"))
    ptrace = ctypes.CDLL(None).ptrace
    if ptrace(PTRACE_SEIZE, names[name], None, None) != 0:
        raise MissingExtraError("this system does not let a process trace its child")
    try:
        ptrace(PTRACE_INTERRUPT, names[name], None, None)
        os.waitpid(names[name], WAIT_ALL)
        yield name.removeprefix("weir-core-")
    finally:
        ptrace(PTRACE_DETACH, names[name], None, None)


# ---- Probes ----


@pytest.mark.threads
def test_a_stuck_core_fails_both_probes_until_it_moves_again(lab):
    weir, _, _ = forwarding(lab, cores=2)
    admin = Admin(weir)
    assert admin.probes() == (200, 200)
    with one_core_stopped(weir) as stuck:
        assert admin.probes() == (500, 503)
        assert [each["pipeline"] for each in admin.get("/livez").json["failing"]] == ["main:main"]
        status = admin.get("/status").json["pipelines"]["main:main"]
        assert status["runningCores"] == status["totalCores"] - 1
        assert [core for core, state in status["cores"].items() if state["phase"] != "running"] == [stuck]
        assert admin.metrics()("weir_cores") == status["totalCores"]
        weir.wait_for_log(f"core {stuck} has not answered")
    poll_until(lambda: admin.probes() == (200, 200))


def test_an_outage_of_the_destination_fails_neither_probe(lab):
    weir, destination, port = forwarding(lab)
    admin, sender = Admin(weir), lab.sender(port)
    destination.always(UNAVAILABLE)
    assert not sender.send(LOGS).ok
    assert admin.probes() == (200, 200)

    destination.hold()
    waiting = sender.submit(LOGS)
    destination.wait_for(2)
    assert admin.probes() == (200, 200)

    destination.stop()
    assert not waiting.result().ok
    assert admin.probes() == (200, 200)


def test_a_drain_fails_readiness_only(lab):
    weir, destination, port = forwarding(lab)
    destination.hold()
    waiting = lab.sender(port).submit(LOGS)
    destination.wait_for()
    weir.send_signal(signal.SIGTERM)
    weir.wait_for_log("draining")
    assert Admin(weir).probes() == (200, 503)
    assert Admin(weir).metrics()("weir_port_in_flight_batches") == 1
    destination.release()
    assert waiting.result().ok
    assert weir.wait() == 0


@pytest.mark.parametrize(
    ("keys", "readiness"), [({}, 503), ({"fail_readiness_on_hard": False}, 200), ({"mode": "observe_only"}, 200)]
)
def test_memory_above_the_hard_limit_fails_readiness_if_so_configured(lab, keys, readiness):
    weir, destination, port = forwarding(lab, "http", policies=limiter(hard_limit="8MiB", **keys))
    admin = Admin(weir)
    destination.hold()
    waiting = lab.sender(port, "http").submit(generate.request("logs", [{"body": {"string_value": "x" * (9 << 20)}}]))
    destination.wait_for()
    poll_until(lambda: admin.metrics()("weir_memory_used_bytes") > 9 << 20)
    assert admin.probes() == (200, readiness)
    destination.release()
    assert waiting.result().ok
    poll_until(lambda: admin.probes() == (200, 200))


@pytest.mark.parametrize("source", ["grpc", "http", "otap", "hec"])
def test_a_sender_that_finds_no_room_is_told_the_configured_wait(lab, source):
    weir, destination, port = forwarding(lab, source, policies=limiter(soft_limit="4MiB", retry_after_secs=7))
    text = random.Random(1).randbytes(3 << 19).hex()
    request = generate.request("logs", [{"body": {"string_value": text}}])

    def send():
        if source == "hec":
            return float(hec.Client(port).post(hec.events(text)).headers.get("retry-after", 0))
        if source == "otap":  # Through a second weir, which passes the wait on.
            return lab.sender(lab.forwarder("weir", "grpc", "otap", port)).send(request).retry_after_s
        return lab.sender(port, source).send(request).retry_after_s

    destination.hold()
    with ThreadPoolExecutor() as workers:
        first = workers.submit(send)
        destination.wait_for()
        assert send() == 7
        destination.release()
        assert not first.result()
    assert Admin(weir).probes() == (200, 200)


# ---- Who may ask ----


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example:8080"},
        {"Host": "localhost@rebound.example"},
        {"Host": "192.0.2.1"},
        {"Origin": "http://site.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "image"},
    ],
    ids=str,
)
def test_a_foreign_host_or_origin_gets_only_probes_and_metrics(lab, headers):
    admin = Admin(lab.weir(idle(lab, bind_address=f"127.0.0.1:{lab.port()}")))
    assert statuses(admin, GUARDED, **headers) == {403}
    assert statuses(admin, OPEN, **headers) == {200}


def test_its_own_and_the_allowed_hosts_are_served(lab):
    admin = Admin(
        lab.weir(
            idle(lab, bind_address=f"127.0.0.1:{lab.port()}", allowed_hosts=["weir.example", "proxy.example:8443"])
        )
    )
    for host in [admin.address, "LOCALHOST:9", "[::1]:9", "weir.example", "proxy.example:8443"]:
        assert statuses(admin, GUARDED, Host=host) == {200}
        assert statuses(admin, GUARDED, Host=host, Origin=f"http://{host}") == {200}


def test_off_loopback_and_with_no_token_only_probes_and_metrics_are_served(lab):
    admin = Admin(lab.weir(idle(lab, bind_address=f"0.0.0.0:{lab.port()}")))
    assert statuses(admin, OPEN) == {200}
    assert statuses(admin, GUARDED) == statuses(admin, GUARDED, Authorization="Bearer ") == {403}
    assert b"engine.http_admin.token" in admin.get("/").body


@pytest.mark.parametrize("ip", ["127.0.0.1", "0.0.0.0"])
def test_a_token_guards_all_but_probes_and_metrics_and_is_never_shown(lab, ip):
    def basic(text):
        return f"Basic {base64.b64encode(text.encode()).decode()}"

    weir = lab.weir(idle(lab, bind_address=f"{ip}:{lab.port()}", token=TOKEN))
    admin = Admin(weir)
    assert statuses(admin, OPEN) == {200}
    assert statuses(admin, GUARDED) == {401}
    for wrong in [
        "Bearer",
        f"Bearer {TOKEN[:-1]}",
        f"Bearer {TOKEN * 2}",
        TOKEN,
        basic(TOKEN),
        "Basic *",
        basic("x" * 9999),
    ]:
        assert statuses(admin, GUARDED, Authorization=wrong) == {401}
    for right in [f"Bearer {TOKEN}", f"bearer {TOKEN}", basic(f"anyone:{TOKEN}")]:
        assert statuses(admin, GUARDED, Authorization=right) == {200}
        assert statuses(admin, GUARDED, Authorization=right, Host="rebound.example") == {403}
    shown = [admin.get(path, Authorization=f"Bearer {TOKEN}").body.decode() for path in OPEN + GUARDED[:-1]]
    assert TOKEN not in "".join(shown) + weir.log


def test_a_wrong_route_or_method_is_named(lab):
    admin = Admin(lab.weir(idle(lab, bind_address=f"127.0.0.1:{lab.port()}")))
    assert statuses(admin, ["/nothing", "/../main.js", "/api/v1"]) == {404}
    assert admin.get("/metrics?format=json").status == 400
    refused = admin.get("/status", "POST")
    assert (refused.status, refused.headers["allow"]) == (405, "GET, HEAD")


# ---- The address ----


def test_several_instances_start_though_only_one_can_have_the_default_address(lab):
    """Whether the first gets it depends on what else this machine runs."""
    for weir in [lab.weir(lab.write(idle(lab))) for _ in range(2)]:
        if "serving http://127.0.0.1:8080/" in weir.log:
            assert Admin(weir).probes() == (200, 200)
        else:
            assert re.search(r"127\.0\.0\.1:8080.*going on without an admin port.*--http-admin-bind", weir.log)
    assert sum("going on without" in weir.log for weir in lab.processes) >= 1


def test_a_chosen_address_that_is_taken_stops_the_start(lab):
    first = Admin(lab.weir(idle(lab, bind_address=f"127.0.0.1:{lab.port()}")))
    second = lab.run("-c", lab.write(idle(lab, bind_address=first.address)))
    assert second.returncode == 1
    assert re.search(rf"admin port.*{first.address}.*in use", second.stderr)


def test_the_flag_replaces_the_files_address(lab):
    in_file, in_flag = lab.port(), lab.port()
    file = lab.write(idle(lab, bind_address=f"127.0.0.1:{in_file}"))
    assert Admin(lab.weir(file, "--http-admin-bind", f"127.0.0.1:{in_flag}")).port == in_flag
    assert "admin" not in lab.weir(idle(lab, bind_address=f"127.0.0.1:{in_file}"), "--http-admin-bind=off").log
    socket.create_server(("127.0.0.1", in_file)).close()


def test_a_malformed_address_is_named_where_it_stands(lab):
    in_file = lab.run("--validate-and-exit", "-c", lab.write(idle(lab, bind_address="8080")))
    assert in_file.returncode == 1
    assert re.search(r"config\.yaml:\d+.*bind_address.*8080", in_file.stderr)
    in_flag = lab.run("-c", lab.write(idle(lab)), "--http-admin-bind", "8080")
    assert in_flag.returncode == 2
    assert "--http-admin-bind" in in_flag.stderr


def test_a_reload_changes_the_token_at_once_and_the_address_at_the_next_start(lab):
    file = lab.write(idle(lab, bind_address=f"127.0.0.1:{lab.port()}"))
    weir = lab.weir(file)
    admin = Admin(weir)
    with admin.tap(node="n0") as tap:
        lab.write(idle(lab, bind_address=f"127.0.0.1:{lab.port()}", token=TOKEN)).replace(file)
        weir.send_signal(signal.SIGHUP)
        assert tap.read() == b""
    weir.wait_for_log("bind_address takes effect at the next start")
    assert statuses(admin, GUARDED) == {401}
    status = admin.get("/status", Authorization=f"Bearer {TOKEN}").json
    assert status["pipelines"]["main:main"]["activeGeneration"] == 1
