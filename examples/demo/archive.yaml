# A destination that takes OTLP and writes each request as a line of OTLP JSON.
version: otel_dataflow/v1
groups:
  demo:
    pipelines:
      archive:
        nodes:
          receive:
            type: receiver:otlp
            config:
              protocols:
                grpc:
                  listening_addr: 127.0.0.1:${env:ARCHIVE_PORT:-14319}
          write:
            type: exporter:file
            config:
              path: ${env:DEMO_FOLDER:-.}/archive.jsonl
        connections:
          - {from: receive, to: write}
