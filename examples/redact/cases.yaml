# Run with: weir test examples/redact/cases.yaml
config: weir.yaml
cases:
  - name: debug logs are dropped
    logs:
      - {severity_text: DEBUG, body: cache miss}
      - {severity_text: INFO, body: started}
    expect:
      archive:
        - {body: started}

  - name: each team's records go to its own destination
    logs:
      - {body: card declined, resource: {attributes: {team: payments}}}
      - {body: page not found, resource: {attributes: {team: web}}}
    expect:
      route["payments"]:
        - {body: card declined}
      route["others"]:
        - {body: page not found}

  - name: secrets leave neither a span nor its events
    traces:
      - name: sign in
        attributes: {user.email: ann@example.com, password: hunter2}
        events:
          - {name: retry, attributes: {password: hunter2, attempt: 2}}
    expect:
      payments: []
      archive:
        - name: sign in
          attributes:
            user.email: 738ce69a48bc600973c0db3a3ce334642d342c7474e5c2ed3cb0c047d33dc2fb
          events:
            - {attributes: {attempt: 2}}
