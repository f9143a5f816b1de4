# Beside the services: takes spans, and sends on a sketch of each service's durations every 10 s.
version: otel_dataflow/v1
groups:
  example:
    pipelines:
      edge:
        nodes:
          receive:
            type: receiver:otlp
            config:
              protocols:
                grpc:
                  listening_addr: 127.0.0.1:${env:EDGE_PORT:-14317}
          sketch:
            type: urn:asap:processor:asap_sketches
            config:
              signal: traces
              value: duration_time_unix_nano / 1000000.0
              group_by:
                service: resource.attributes["service.name"]
              omit_resource_attrs: true
              sketch_type: ddsketch
              window_size: 10s
              ack: absorbed
              output_metric_name: span.duration.ms
          send:
            type: exporter:otlp_grpc
            config:
              grpc_endpoint: http://127.0.0.1:${env:GATEWAY_PORT:-14319}
        connections:
          - {from: receive, to: sketch}
          - {from: sketch, to: send}
