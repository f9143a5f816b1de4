# Merges the edges' sketches, and writes p50 and p99 for each service as Gauges that any backend can read.
version: otel_dataflow/v1
groups:
  example:
    pipelines:
      gateway:
        nodes:
          receive:
            type: receiver:otlp
            config:
              protocols:
                grpc:
                  listening_addr: 127.0.0.1:${env:GATEWAY_PORT:-14319}
          merge:
            type: urn:asap:processor:asap_sketches
            outputs: [default, sketches]
            default_output: default
            config:
              sketch_type: ddsketch
              window: {size: 10s, allowed_lateness: 1m} # How long to wait for a slow edge.
              ack: absorbed
              transmit_sketch: false
              quantiles: [0.5, 0.99]
              emit_window_stats: true
              keep_input: true # Only so that the example can measure what arrived.
              output_metric_name: span.duration.ms
          quantiles:
            type: exporter:file
            config:
              path: ${env:EXAMPLE_FOLDER:-.}/quantiles.jsonl
          arrivals:
            type: exporter:file
            config:
              path: ${env:EXAMPLE_FOLDER:-.}/{signal}.pb
              format: otlp_proto
        connections:
          - {from: receive, to: merge}
          - {from: 'merge["sketches"]', to: quantiles}
          - {from: 'merge["default"]', to: arrivals}
