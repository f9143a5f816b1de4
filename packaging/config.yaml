# yaml-language-server: $schema=/usr/share/weir/weir.schema.json
#
# Receives OTLP on loopback and prints it: `journalctl -u weir -f`. Nothing else keeps the data, so
# replace the exporter with your destination. `weir components` lists the types and their keys.
version: otel_dataflow/v1
groups:
  main:
    pipelines:
      main:
        nodes:
          receive:
            type: receiver:otlp
            config:
              protocols:
                grpc: {listening_addr: "127.0.0.1:4317"}
                http: {listening_addr: "127.0.0.1:4318"}
          print:
            type: exporter:console
        connections:
          - {from: receive, to: print}
