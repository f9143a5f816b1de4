# Errors go to one destination over OTAP, with retries, and the rest to another over OTLP.
# A sender hears OK only when both have confirmed.
version: otel_dataflow/v1
groups:
  demo:
    pipelines:
      router:
        nodes:
          receive:
            type: receiver:otlp
            config:
              protocols:
                grpc:
                  listening_addr: 127.0.0.1:${env:ROUTER_PORT:-14317}
          split:
            type: processor:transform
            outputs: [default, errors]
            default_output: default
            config:
              opl_query: |
                logs | if (severity_text == "ERROR") { route_to "errors" }
          retry:
            type: processor:retry
            config: {initial_interval: 100ms, max_interval: 500ms, max_elapsed_time: 5s}
          errors:
            type: exporter:otap
            config:
              grpc_endpoint: http://127.0.0.1:${env:ERRORS_PORT:-14318}
          archive:
            type: exporter:otlp_grpc
            config:
              grpc_endpoint: http://127.0.0.1:${env:ARCHIVE_PORT:-14319}
        connections:
          - {from: receive, to: split}
          - {from: 'split["errors"]', to: retry}
          - {from: retry, to: errors}
          - {from: 'split["default"]', to: archive}
