"""An Apache Kafka broker, a client that looks into it, and weir's Kafka nodes."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import confluent_kafka
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewPartitions, NewTopic

from harness import tools
from harness.config import Json, node
from harness.lab import Lab
from harness.process import PATIENCE_S, Process
from harness.waiting import eventually

CLUSTER_ID = "d2Vpci10ZXN0LWNsdXN0ZQ"
USER, PASSWORD = "gateway", "a-password-for-tests"
JAVA_FLAGS: tuple[str, ...] = ("-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")
JAVA_FLAGS += ("-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote")  # It starts sooner.
LOG_FLAGS = (
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)
START_S = 4 * PATIENCE_S  # Java is slow to start on a busy machine.
# A group notices joins and deaths this much sooner than by default.
BRISK = {"heartbeat_interval_ms": 100, "session_timeout_ms": 6000, "max_fetch_wait_ms": 50}


@dataclass(frozen=True)
class Message:
    partition: int
    value: bytes
    headers: dict[str, bytes]


def recent_librdkafka(lab: Lab) -> dict[str, str]:
    """An environment in which weir loads the librdkafka of Python's client, not the system's."""
    bundled, folder = Path(confluent_kafka.__file__).parents[1] / "confluent_kafka.libs", lab.path("libraries")
    folder.mkdir()
    (folder / "librdkafka.so.1").symlink_to(next(bundled.glob("librdkafka*")))
    return {"LD_LIBRARY_PATH": f"{folder}:{bundled}"}


class Broker:
    """One broker with three listeners: plain, mutual TLS, and SASL over TLS. It lives as long as `lab`."""

    def __init__(self, lab: Lab) -> None:
        self._lab, self._jars, self._numbers = lab, tools.kafka_jars(), itertools.count()
        self.authority, self.folder = lab.authority(), lab.path("kafka")
        self.address, self.tls_address, self.sasl_address, controller = (f"127.0.0.1:{lab.port()}" for _ in range(4))
        own = self.authority.issue("broker", "IP:127.0.0.1")
        listeners = f"PLAINTEXT://{self.address},SSL://{self.tls_address},SASL_SSL://{self.sasl_address}"
        login = "org.apache.kafka.common.security"
        plain = f'{login}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": self.folder,
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "broker.heartbeat.interval.ms": 200,
            "broker.session.timeout.ms": 4000,  # After a kill, it cannot register again until this has passed.
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.dedupe.buffer.size": 2 << 20,
            "log.index.size.max.bytes": 1 << 20,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": lab.write(own.key.read_bytes() + own.cert.read_bytes(), "broker.pem"),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": own.ca,
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": plain,
            "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": f"{login}.scram.ScramLoginModule required;",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{login}.scram.ScramLoginModule required;",
        }
        self._file = lab.write("".join(f"{key}={value}\n" for key, value in settings.items()), "server.properties")
        users = [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512)]
        formatter = self._java("kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", self._file, *users)
        if formatter.wait(START_S) != 0:
            raise AssertionError(f"the broker's storage was not formatted:\n{formatter.log}")
        self.start()

    def _java(self, *arguments: object) -> Process:
        return self._lab.spawn("java", *JAVA_FLAGS, *LOG_FLAGS, "-cp", f"{self._jars}/*", *arguments)

    def _client(self, **more: Any) -> dict[str, Any]:
        return {"bootstrap.servers": self.address, "log_level": 0} | more

    def start(self) -> None:
        self.process = self._java("kafka.Kafka", self._file)
        self.process.wait_for_log("Kafka Server started", timeout_s=START_S)
        self._admin = AdminClient(self._client())
        # These are kept, since a new client takes far longer to get ready than to do its work.
        self._producer = Producer(self._client(**{"enable.idempotence": True}))
        self._observers: dict[str, Consumer] = {}

    def topic(self, partitions: int = 1, **settings: object) -> str:
        """Creates one with a new name. An underscore in a setting stands for a dot."""
        name = f"topic-{next(self._numbers)}"
        config = {key.replace("_", "."): str(value) for key, value in settings.items()}
        wanted = [NewTopic(name, partitions, 1, config=config)]
        # A broker that has stalled refuses until its next heartbeat.
        eventually(lambda: self._admin.create_topics(wanted)[name].exception(PATIENCE_S), None)
        self._wait_for_partitions(name, partitions)
        return name

    def grow(self, topic: str, partitions: int) -> None:
        self._admin.create_partitions([NewPartitions(topic, partitions)])[topic].result(PATIENCE_S)
        self._wait_for_partitions(topic, partitions)

    def _wait_for_partitions(self, topic: str, count: int) -> None:
        eventually(lambda: len(self._partitions(topic)), count)

    def _partitions(self, topic: str) -> list[TopicPartition]:
        known = self._admin.list_topics(timeout=PATIENCE_S).topics.get(topic)
        return [TopicPartition(topic, number, OFFSET_BEGINNING) for number in sorted(known.partitions if known else ())]

    def write(
        self, topic: str, values: Iterable[bytes | None], partition: int = 0, headers: Mapping[str, str] | None = None
    ) -> None:
        failures: list[object] = []
        for value in values:
            self._producer.produce(
                topic,
                value,
                partition=partition,
                headers=dict(headers or {}),
                on_delivery=lambda error, _: failures.append(error) if error else None,
            )
        if self._producer.flush(PATIENCE_S) or failures:
            raise KafkaException(f"not written: {failures}")

    def transact(self, topic: str, values: Iterable[tuple[bytes, bool]]) -> None:
        """Writes each value to the first partition in a transaction of its own, and commits that or aborts it."""
        producer = Producer(self._client(**{"transactional.id": topic}))
        producer.init_transactions(PATIENCE_S)
        for value, commit in values:
            producer.begin_transaction()
            producer.produce(topic, value, partition=0)
            producer.flush(PATIENCE_S)
            (producer.commit_transaction if commit else producer.abort_transaction)(PATIENCE_S)

    def read(self, topic: str) -> list[Message]:
        """All that the topic holds."""
        partitions, messages = self._partitions(topic), []
        consumer = Consumer(
            self._client(**{"group.id": "reader", "enable.partition.eof": True, "fetch.wait.max.ms": 5})
        )
        consumer.assign(partitions)
        unfinished = len(partitions)
        while unfinished:
            if (found := consumer.poll(PATIENCE_S)) is None:
                raise AssertionError(f"{topic} did not end")
            if found.error():
                unfinished -= 1
            else:
                headers: Any = found.headers() or []
                messages.append(Message(found.partition() or 0, found.value() or b"", dict(headers)))
        consumer.close()
        return messages

    def committed(self, topic: str, group: str | None = None) -> dict[int, int]:
        """By partition, for those that have an offset. The group is named as the topic by default."""
        name = group or topic
        if name not in self._observers:
            self._observers = {name: Consumer(self._client(**{"group.id": name}))}
        found = self._observers[name].committed(self._partitions(topic), PATIENCE_S)
        return {each.partition: each.offset for each in found if each.offset >= 0}

    def ends(self, topic: str) -> dict[int, int]:
        """The next offset of each partition that is not empty."""
        return Counter(message.partition for message in self.read(topic))

    def exporter(self, topic: str, signal: str = "logs", route: Json | None = None, **keys: Any) -> Json:
        """`route` holds the signal's keys."""
        return node("exporter:kafka", **{"brokers": self.address, signal: {"topic": topic} | (route or {})} | keys)

    def receiver(self, topic: str, signal: str = "logs", source: Json | None = None, **keys: Any) -> Json:
        """Its group is named as the topic, and it retries and commits briskly."""
        brisk = BRISK | {"commit": {"interval_ms": 50}, "lag_refresh_interval_ms": 100}
        retries = {"transient_nack": {"initial_backoff_ms": 20, "max_backoff_ms": 100}}
        own = {"brokers": self.address, "group_id": topic, signal: {"topics": [topic]} | (source or {})}
        return node("receiver:kafka", **own | brisk | retries | keys)
