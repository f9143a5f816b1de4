# A destination that takes OTAP and writes each batch as a line of OTLP JSON.
version: otel_dataflow/v1
groups:
  demo:
    pipelines:
      errors:
        nodes:
          receive:
            type: receiver:otap
            config:
              listening_addr: 127.0.0.1:${env:ERRORS_PORT:-14318}
          write:
            type: exporter:file
            config:
              path: ${env:DEMO_FOLDER:-.}/errors.jsonl
        connections:
          - {from: receive, to: write}
