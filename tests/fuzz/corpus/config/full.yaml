version: otel_dataflow/v1
engine:
  http_admin:
    bind_address: 127.0.0.1:${env:WEIR_UNSET:-9000}
    token: example
  telemetry:
    logs: {level: "warn,h2=off", format: json}
policies:
  channel_capacity: {pdata: "${env:WEIR_UNSET:-64}", control: {node: 8}}
  resources:
    core_allocation: {type: core_set, set: [{start: 0, end: 1}]}
    memory_limiter: {mode: enforce, soft_limit: 900 MiB, hard_limit: 1GiB}
  transport_headers:
    header_capture:
      headers:
        - {match_names: [x-tenant], store_as: tenant}
        - {match_names: [x-key], sensitive: true}
    header_propagation:
      default: {selector: {type: all_captured}}
      overrides: [{match: {stored_names: [x-key]}, action: drop}]
groups:
  main:
    pipelines:
      logs:
        extensions:
          unused: {type: extension:other}
          auth: {type: URN:Acme:extension:tokens}
        nodes:
          a: &sink {type: exporter:noop}
          b: *sink
          alerts:
            <<: *sink
            header_propagation:
              default: {selector: {type: named, named: [tenant]}, name: stored_name}
          route:
            type: processor:transform
            outputs: [errors, rest, spare]
            default_output: rest
            config:
              opl_query: |
                logs | if (severity_text == "ERROR") { route_to "errors" }
          in:
            type: receiver:otlp
            capabilities: {bearer_token_authorizer: auth}
        connections:
          - {from: in, to: route}
          - from: route["errors"]
            to: alerts
          - from: route["rest"]
            to: [a, b]
