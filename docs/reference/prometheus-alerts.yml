# Example alert rules. Copy this file, and name it under `rule_files` in prometheus.yml.
groups:
  - name: jevboard
    rules:
      - alert: JevboardPromiseBroken
        expr: jevboard_health{channel="production", status=~"failing|likely below"} == 1
        labels: {severity: critical}
        annotations:
          summary: "The promise of {{ $labels.project }} is {{ $labels.status }}."

      - alert: JevboardNeedsAttention
        expr: >-
          jevboard_health{channel="production",
          status=~"paused|monitor down|model changed|traffic shifted|audit overdue|no traffic|stale"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.project }} needs attention: {{ $labels.status }}."

      - alert: JevboardPromiseUnproven
        expr: >-
          max by (project, channel)
          (jevboard_health{channel="production", status=~"not checked|inconclusive|unproven"}) == 1
        for: 14d
        labels: {severity: info}
        annotations:
          summary: "The promise of {{ $labels.project }} has gone unproven for two weeks."

      - alert: JevboardEvidenceAging
        expr: jevboard_evidence_age_seconds{channel="production"} > 28 * 86400
        labels: {severity: info}
        annotations:
          summary: "The newest labeled row of {{ $labels.project }} is over four weeks old."

      - alert: JevboardWorkerDown
        expr: jevboard_worker_alive == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker is alive, so no audit is drawn and no message is sent."

      # Without this one, a server that is down looks like a server with nothing wrong.
      - alert: JevboardNotScraped
        expr: absent(jevboard_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus cannot read Jevboard's metrics."
