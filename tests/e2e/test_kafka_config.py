"""What the Kafka nodes say of their settings, and how librdkafka is loaded. No broker is needed."""

from pathlib import Path

import pytest

from harness import config

NOOP = config.node("exporter:noop")
SECRET = "a-secret-value"


def without_nulls(kind, keys):
    return config.node(kind, **{key: value for key, value in keys.items() if value is not None})


def exporting(lab, **keys):
    own = {"brokers": f"127.0.0.1:{lab.port()}", "logs": {"topic": "logs"}}
    return config.chain(config.receiver("grpc", lab.port()), without_nulls("exporter:kafka", own | keys))


def receiving(lab, **keys):
    own = {"brokers": f"127.0.0.1:{lab.port()}", "group_id": "g", "logs": {"topics": ["logs"]}}
    return config.chain(without_nulls("receiver:kafka", own | keys), NOOP)


def validate(lab, whole, env=None):
    return lab.run("-c", lab.write(whole), "--validate-and-exit", env=env)


@pytest.mark.parametrize(
    ("kind", "keys", "cause"),
    [
        (exporting, {"logs": None}, "needs a topic under logs, traces or metrics"),
        (exporting, {"brokers": []}, "brokers"),
        (exporting, {"logs": {"topic": "a b"}}, "a topic's name is"),
        (exporting, {"logs": {"topic": "t", "encoding": "syslog"}}, "otlp_proto"),
        (exporting, {"metrics": {"topic": "t", "partition_by": "trace_id"}}, "metrics have no trace id"),
        (exporting, {"logs": {"topic": "t", "partition_by": "resource", "partition_key": "body"}}, "choose one of"),
        (exporting, {"logs": {"topic": "t", "partition_key": "bodi"}}, 'did you mean "body"'),
        (exporting, {"logs": {"topic": "t", "partition_key": "uuid()"}}, "must depend on the record alone"),
        (exporting, {"logs": {"topic": "t", "allowed_topics_regex": ["a)|(b"]}}, "unmatched closing parenthesis"),
        *(
            (exporting, {"logs": {"topic": "t", "topic_from_transport_header": "h", key: blank}}, f"{key}: is empty")
            for key in ("allowed_topics", "allowed_topics_regex")
            for blank in (None, [])
        ),
        (exporting, {"linger_ms": 100, "timeout_ms": 100}, "less than timeout_ms"),
        (exporting, {"producer_config": {"acks": "0"}}, "weir sets acks itself"),
        (exporting, {"producer_config": {"topic.request.required.acks": "0"}}, "delivery depends on it"),
        (exporting, {"producer_config": {"no.such": SECRET}}, 'No such configuration property: "no.such"'),
        (exporting, {"tls": {"key_pem": SECRET}}, "a certificate and its key"),
        (exporting, {"tls": {"ca_file": "missing.pem"}}, "cannot read missing.pem"),
        (receiving, {"logs": None}, "needs topics under logs, traces or metrics"),
        (receiving, {"traces": {"topics": ["logs"]}}, "logs is already read as logs"),
        (receiving, {"traces": {"topics": ["t"], "encoding": "raw"}}, "only for logs"),
        (receiving, {"logs": {"topics": ["^("]}}, "missing closing parenthesis"),
        (receiving, {"heartbeat_interval_ms": 10000}, "less than session_timeout_ms"),
        (receiving, {"consumer_config": {"enable.auto.offset.store": "true"}}, "delivery depends on it"),
        (receiving, {"consumer_config": {"enable.partition.eof": "false"}}, "delivery depends on it"),
        (receiving, {"resource_attrs_from_headers": {"h": {"key": "k", "value_type": "text"}}}, "string"),
        (receiving, {"auth": {"sasl": {"mechanism": "GSSAPI", "username": "u", "password": SECRET}}}, "SCRAM"),
    ],
)
def test_a_bad_setting_is_named_with_its_place(lab, kind, keys, cause):
    result = validate(lab, kind(lab, **keys))
    assert result.returncode != 0
    assert cause in result.stderr
    assert "config.yaml:" in result.stderr
    assert SECRET not in result.stderr


def test_a_password_in_the_clear_is_warned_of(lab):
    auth = {"sasl": {"mechanism": "PLAIN", "username": "u", "password": SECRET}}
    assert "in the clear" in validate(lab, exporting(lab, auth=auth)).stderr
    assert "in the clear" not in validate(lab, exporting(lab, auth=auth, tls={})).stderr


def test_librdkafka_is_loaded_only_for_a_kafka_node_which_starts_and_stops_without_a_broker(lab):
    def is_loaded(whole):
        return "librdkafka" in Path(f"/proc/{lab.weir(whole).pid}/maps").read_text()

    assert not is_loaded(config.chain(config.receiver("grpc", lab.port()), NOOP))
    assert is_loaded(exporting(lab))
    assert is_loaded(receiving(lab))


def test_a_library_that_cannot_be_loaded_is_named(lab):
    folder = lab.path("libraries")
    folder.mkdir()
    (folder / "librdkafka.so.1").write_bytes(b"")
    result = validate(lab, exporting(lab), env={"LD_LIBRARY_PATH": str(folder)})
    assert result.returncode != 0
    assert "Kafka needs librdkafka" in result.stderr
