receivers:
  kafka:
    brokers: [one.example:9092, two.example:9092]
    group_id: readers
    initial_offset: earliest
    session_timeout: 12s
    rack_id: north
    logs: {topics: [app, ^edge-.*], encoding: text}
    autocommit: {enable: true, interval: 2s}
    error_backoff: {enabled: true, initial_interval: 500ms}
    header_extraction: {extract_headers: true, headers: [tenant]}
    auth: {sasl: {mechanism: SCRAM-SHA-512, username: weir, password: "${PASSWORD:-a-password}"}}
    tls: {insecure_skip_verify: true}
exporters:
  kafka:
    tls: {insecure: true}
    auth: {plain_text: {username: weir, password: "${PASSWORD:-a-password}"}}
    timeout: 10s
    traces: {topic: spans, encoding: otlp_json, topic_from_metadata_key: topic}
    include_metadata_keys: [tenant]
    partition_traces_by_id: true
    partition_metrics_by_resource_attributes: true
    producer: {required_acks: -1, compression: zstd, linger: 20ms, flush_max_messages: 500}
    sending_queue: {num_consumers: 20}
service:
  pipelines:
    logs: {receivers: [kafka], exporters: [kafka]}
    traces: {receivers: [kafka], exporters: [kafka]}
