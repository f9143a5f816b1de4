# Drops debug logs, redacts what is left, and sends each team's records to its own destination.
# `weir test cases.yaml` checks it with no destination running.
version: otel_dataflow/v1
groups:
  example:
    pipelines:
      redact:
        nodes:
          receive:
            type: receiver:otlp
            config:
              protocols:
                grpc: {listening_addr: "127.0.0.1:4317"}
          quieten:
            type: processor:filter
            config:
              logs:
                exclude: {severity_texts: [DEBUG, TRACE]}
          redact:
            type: processor:attribute
            config:
              actions:
                - {action: delete, key: password}
                - {action: hash, key: user.email, salt: "${env:SALT:-example}"}
          route:
            type: processor:content_router
            config:
              routing_key: {resource_attribute: team}
              routes: {payments: payments}
              default_output: others
          payments:
            type: exporter:otlp_grpc
            config: {grpc_endpoint: "http://127.0.0.1:14318"}
          archive:
            type: exporter:otlp_grpc
            config: {grpc_endpoint: "http://127.0.0.1:14319"}
        connections:
          - {from: receive, to: quieten}
          - {from: quieten, to: redact}
          - {from: redact, to: route}
          - {from: 'route["payments"]', to: payments}
          - {from: 'route["others"]', to: archive}
