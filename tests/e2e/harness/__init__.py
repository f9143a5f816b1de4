"""What the end-to-end tests and the benchmark share. A test takes the `lab` fixture:

    def test_logs_are_forwarded(lab: Lab) -> None:
        destination, port = lab.destination(), lab.port()
        lab.weir(config.chain(config.receiver("grpc", port), config.exporter("grpc", destination.port)))
        requests = generate.typical("logs")
        lab.sender(port).send_all(requests)
        assert_same(items(requests), destination.items())

lab           starts everything, on loopback ports that nobody else has, and stops it afterwards
process       a child process and its log
config        weir's configuration, which is also df_engine's
collector     the Collector's configuration
senders       OTLP clients, and a gRPC call made of raw bytes
destinations  OTLP and OTAP servers that record, hold and refuse
web           what the HTTP/1.1 clients and servers have in common
waiting       polling, for what nothing announces
wiring        one test over all three protocols
proxy         a CONNECT proxy
hec           Splunk HEC: its nodes, a client, and a server that gives out ack ids
admin         a client of the admin port: probes, metrics and the tap
kafka         an Apache Kafka broker, a client of it, and the Kafka nodes
otap          OTAP messages, their tables through pyarrow, and a client stream
sketches      the asap_sketches node, its points and its frames
otlp          the signals, replies, files of requests and OTLP JSON
generate      seeded data
corpus        real data, where there is some
compare       equality item by item and field by field
processing    what one processor makes of some requests, in weir or df_engine
certificates  a certificate authority
recording     what df_engine sent over OTAP
tools         where weir and the peers are, and how a test skips without one

A protocol is one of "grpc", "http" (both OTLP) and "otap"; a signal is "logs", "traces" or "metrics".
"""

import os

# gRPC reads these when it is imported. Children are started with exec, so it need not prepare for forks.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
