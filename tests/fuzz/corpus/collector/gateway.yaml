extensions:
  health_check: {endpoint: "localhost:13133", path: /up, response_body: {healthy: fine}}
  file_storage/disk: {directory: "${STORAGE:-/var/lib/weir/storage}", create_directory: true}
  ack: {storage: file_storage/disk, max_number_of_partition: 1000}
  basicauth/server:
    htpasswd: {inline: "edge:${env:PASSWORD:-edge-password}"}
  basicauth/client:
    client_auth: {username: weir, password: "${PASSWORD:-client-password}"}
  bearertokenauth: {token: "${env:TOKEN:-a-token}"}
  headers_setter:
    additional_auth: bearertokenauth
    headers:
      - {action: upsert, key: X-Scope-OrgID, from_context: tenant, default_value: nobody}
      - {action: insert, key: X-Via, value: weir}
      - {action: delete, key: x-old}
receivers:
  otlp:
    protocols:
      grpc:
        max_recv_msg_size_mib: 16
        include_metadata: true
        auth: {authenticator: bearertokenauth}
        keepalive: {server_parameters: {max_connection_age: 5m, time: 30s}}
      http:
        endpoint: localhost:4318
        auth: {authenticator: basicauth/server}
        cors: {allowed_origins: ["https://*.shop.example"], max_age: 600}
  otelarrow:
    protocols: {grpc: {endpoint: "localhost:5317"}, arrow: {memory_limit_mib: 128}}
  splunk_hec:
    ack: {extension: ack}
    auth: {authenticator: bearertokenauth}
  syslog:
    protocol: rfc5424
    tcp: {listen_address: "localhost:5140"}
    enable_octet_counting: true
    resource: {site: 7}
  nop:
processors:
  memory_limiter: {check_interval: 1s, limit_mib: 500, spike_limit_mib: 100}
  batch: {timeout: 100ms, send_batch_size: 1000, send_batch_max_size: 2000, metadata_keys: [tenant]}
  attributes:
    exclude: {match_type: regexp, resources: [{key: service.name, value: ^test}]}
    actions:
      - {key: user, action: hash}
      - {key: tier, action: INSERT, value: "${TIER:-2}"}
  resource:
    attributes: [{key: region, action: upsert, value: north}]
exporters:
  otlp/store:
    endpoint: dns:///store.example:4317
    auth: {authenticator: headers_setter}
    headers: {X-Old: gone, X-Via: edge}
    retry_on_failure: {initial_interval: 1s}
    sending_queue: {storage: file_storage/disk, batch: {flush_timeout: 1s, min_size: 100}}
  otlphttp:
    endpoint: https://vendor.example
    auth: {authenticator: basicauth/client}
    headers: [{name: x-key, value: "${env:TOKEN:-a-token}"}]
    tls: {min_version: "1.2", insecure_skip_verify: false}
    sending_queue: {queue_size: 500, num_consumers: 4}
  otelarrow:
    endpoint: peer.example:4317
    tls: {insecure: true}
    arrow: {num_streams: 2, max_stream_lifetime: 1m}
    metadata_keys: [tenant]
  splunk_hec:
    endpoint: https://splunk.example:8088/services/collector
    token: ${env:TOKEN:-a-token}
    index: main
    retry_on_failure: {enabled: false}
  file: {path: /var/log/weir/metrics.jsonl, append: true}
  debug: {verbosity: normal, sampling_initial: 5, sampling_thereafter: 200}
  nop:
service:
  extensions: [health_check, file_storage/disk, ack, basicauth/server, basicauth/client, bearertokenauth, headers_setter]
  telemetry:
    logs: {level: INFO, encoding: console}
    metrics:
      readers: [{pull: {exporter: {prometheus: {host: 127.0.0.1, port: 8888}}}}]
  pipelines:
    logs:
      receivers: [otlp, splunk_hec, syslog]
      processors: [memory_limiter, attributes, resource, batch]
      exporters: [otlp/store, splunk_hec]
    logs/debug: {receivers: [otlp, nop], exporters: [debug]}
    traces: {receivers: [otlp, otelarrow], processors: [batch], exporters: [otlphttp, otelarrow]}
    metrics: {receivers: [otlp], exporters: [file, nop]}
