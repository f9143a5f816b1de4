"""Who may reach a listener and where: passwords, CORS, paths, names, and the health check."""

import base64
import hashlib
import http.client
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest
from grpc import StatusCode

from harness import config, generate
from harness.admin import Admin
from harness.lab import Lab

NOOP = config.node("exporter:noop")
JSON = {"Content-Type": "application/json"}
BCRYPT_OF_SECRET = "$2y$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW"


def request(port: int, method: str, path: str, headers: Mapping[str, str] | None = None) -> tuple[int, Any, bytes]:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request(method, path, b"{}" if method == "POST" else None, JSON | dict(headers or {}))
    response = connection.getresponse()
    answer = response.status, response.headers, response.read()
    connection.close()
    return answer


def basic(pair: str) -> dict[str, str]:
    return {"authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}


def serve(lab: Lab, protocol: str = "http", **keys: Any) -> int:
    port = lab.port()
    lab.weir(config.chain(config.receiver(protocol, port, **keys), NOOP))
    return port


def test_each_kind_of_password_lets_in_only_its_owner(lab: Lab) -> None:
    hashes = {
        "plain": "secret",
        "sha1": "{SHA}" + base64.b64encode(hashlib.sha1(b"secret").digest()).decode(),
        "sha512": subprocess.check_output(["openssl", "passwd", "-6", "secret"], text=True).strip(),
        "bcrypt": BCRYPT_OF_SECRET,
    }
    file = lab.write("# Users\r\n" + "".join(f"{user}:{value}\r\n" for user, value in hashes.items()), "htpasswd")
    port = serve(lab, htpasswd=[f"${{file:{file}}}", "inline:a:b"])
    for pair in 2 * [*(f"{user}:secret" for user in hashes), "inline:a:b"]:
        assert request(port, "POST", "/v1/logs", basic(pair))[0] == 200, pair
    wrong = [f"{user}:secre" for user in hashes] + [f"sha1:{hashes['sha1']}", "nobody:secret", "plain:", "plain"]
    for pair in [*wrong, "bcrypt:secret\0more"]:
        assert request(port, "POST", "/v1/logs", basic(pair))[0] == 401, pair
    status, headers, _ = request(port, "POST", "/v1/logs")
    assert (status, headers["www-authenticate"]) == (401, 'Basic realm="weir"')


def test_an_exporter_sends_its_password_and_grpc_checks_it(lab: Lab) -> None:
    guarded, front = serve(lab, "grpc", htpasswd="edge:secret"), lab.port()
    exporter = config.exporter("grpc", guarded, basic_auth={"username": "edge", "password": "secret"})
    lab.weir(config.chain(config.receiver("grpc", front), exporter))
    data = generate.typical("logs")[0]
    assert lab.sender(guarded).send(data).code == StatusCode.UNAUTHENTICATED
    assert lab.sender(front).send(data).code == StatusCode.OK


@pytest.mark.parametrize(
    ("htpasswd", "message"),
    [
        *((f"a:{mark}hunter2", "htpasswd -B") for mark in ("$apr1$salt$", "{SSHA}", "{MD5}", "!", "*")),
        ("hunter2", "user:password"),
    ],
)
def test_an_unusable_htpasswd_is_refused_unquoted(lab: Lab, htpasswd: str, message: str) -> None:
    file = lab.write(config.chain(config.receiver("http", lab.port(), htpasswd=htpasswd), NOOP))
    result = lab.run("-c", file, "--validate-and-exit")
    assert result.returncode == 1
    assert message in result.stderr
    assert "hunter2" not in result.stderr


def test_a_wrong_password_is_counted(lab: Lab) -> None:
    port = lab.port()
    weir = lab.weir(config.chain(config.receiver("http", port, htpasswd="a:b"), NOOP))
    assert [request(port, "POST", "/v1/logs", basic(pair))[0] for pair in ("a:b", "a:c")] == [200, 401]
    assert Admin(weir).metrics()("weir_unauthorized_requests_total") == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"htpasswd": "a:b", "bearer_tokens": "token"}, "no request can pass both"),
        ({"logs_url_path": "/in?a=b"}, "must be a path"),
    ],
)
def test_a_receiver_that_no_request_could_reach_is_refused(lab: Lab, keys: dict[str, str], message: str) -> None:
    file = lab.write(config.chain(config.receiver("http", lab.port(), **keys), NOOP))
    result = lab.run("-c", file, "--validate-and-exit")
    assert (result.returncode, message in result.stderr) == (1, True)


def test_cors_answers_preflights_before_passwords_and_marks_every_answer(lab: Lab) -> None:
    cors = {"allowed_origins": ["https://*.shop.example"], "allowed_headers": ["Authorization"], "max_age": 60}
    port = serve(lab, cors=cors, htpasswd="a:b")
    origin = {"Origin": "https://www.shop.example"}
    asks = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,content-type"}
    status, headers, _ = request(port, "OPTIONS", "/v1/logs", origin | asks)
    assert (status, headers["access-control-allow-origin"]) == (204, origin["Origin"])
    assert headers["access-control-allow-headers"] == "authorization,content-type"
    assert headers["access-control-max-age"] == "60"
    for credentials, expected in (({}, 401), (basic("a:b"), 200)):
        status, headers, _ = request(port, "POST", "/v1/logs", origin | credentials)
        assert (status, headers["access-control-allow-origin"]) == (expected, origin["Origin"])

    for refused in ({"Origin": "https://www.shop.example.org"}, {"Access-Control-Request-Headers": "x-other"}):
        assert "access-control-allow-origin" not in request(port, "OPTIONS", "/v1/logs", origin | asks | refused)[1]


@pytest.mark.parametrize(("pattern", "credentials"), [("https://*.example", "true"), ("*", None)])
def test_cors_lends_credentials_only_to_named_origins(lab: Lab, pattern: str, credentials: str | None) -> None:
    port = serve(lab, cors={"allowed_origins": [pattern]})
    _, headers, _ = request(port, "POST", "/v1/logs", {"Origin": "https://shop.example"})
    assert headers["access-control-allow-origin"] == "https://shop.example"
    assert headers.get("access-control-allow-credentials") == credentials


def test_a_password_file_may_start_with_a_byte_order_mark(lab: Lab, tmp_path: Path) -> None:
    (tmp_path / "users").write_text("a:b\r\n", encoding="utf-8-sig")
    port = serve(lab, htpasswd=f"${{file:{tmp_path}/users}}")
    assert request(port, "POST", "/v1/logs", basic("a:b"))[0] == 200


def test_a_listener_takes_a_host_name_and_paths_of_its_own(lab: Lab) -> None:
    port = lab.port()
    receiver = config.receiver("http", port, listening_addr=f"localhost:{port}", logs_url_path="/in")
    lab.weir(config.chain(receiver, NOOP))
    assert [request(port, "POST", path)[0] for path in ("/in", "/v1/logs", "/v1/traces")] == [200, 404, 200]


def test_the_health_check_has_its_own_port_and_path(lab: Lab) -> None:
    port = lab.port()
    health = config.node("extension:health_check", listening_addr=f"127.0.0.1:{port}", path="/up")
    lab.weir(config.chain(config.receiver("http", lab.port()), NOOP, extensions={"health": health}))
    assert request(port, "GET", "/up")[::2] == (200, b'{"status":"Server available"}')
    assert request(port, "GET", "/")[0] == 404
