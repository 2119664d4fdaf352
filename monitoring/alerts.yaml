# Prometheus rules. For the Prometheus Operator, this file is the `spec` of a PrometheusRule.
# Go operators and Kubernetes itself export some of the same metrics, so rules on those keep to the jobs
# that also export keelson_skipped_writes_total, as every Keelson controller does.
groups:
  - name: keelson
    rules:
      - alert: KeelsonOperatorDown
        expr: |
          group by (namespace, job) (max_over_time(keelson_skipped_writes_total[1h]))
          unless group by (namespace, job) (keelson_skipped_writes_total)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No replica of {{ $labels.job }} can be scraped. Look at its Pods.

      - alert: KeelsonNoLeader
        expr: |
          max by (namespace, job) (leader_election_master_status) == 0
          and on (namespace, job) keelson_skipped_writes_total
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No replica of {{ $labels.job }} holds the Lease, so nothing is reconciled. See /readyz.

      - alert: KeelsonWatchNotSynced
        expr: min by (namespace, job, group, version, kind) (keelson_watch_state{state="synced"}) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.job }} cannot watch {{ $labels.kind }}. Its log names the missing rule or CRD.'

      # The window outlasts the longest backoff, so that one object that keeps failing stays in view.
      - alert: KeelsonReconcilesFailing
        expr: |
          sum by (namespace, job, controller) (rate(controller_runtime_reconcile_errors_total[20m]))
          / sum by (namespace, job, controller) (rate(controller_runtime_reconcile_total[20m])) > 0.1
          and on (namespace, job) keelson_skipped_writes_total
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Over 10% of the runs of {{ $labels.controller }} fail. The objects' events say why.

      - alert: KeelsonReconcileStuck
        expr: |
          max by (namespace, job, controller) (workqueue_longest_running_processor_seconds) > 600
          and on (namespace, job) keelson_skipped_writes_total
        labels: { severity: warning }
        annotations:
          summary: A run of {{ $labels.controller }} has lasted over 10 minutes. Give it a timeout.

      - alert: KeelsonQueueBacklog
        expr: |
          sum by (namespace, job, controller) (rate(workqueue_queue_duration_seconds_sum[5m]))
          / sum by (namespace, job, controller) (rate(workqueue_queue_duration_seconds_count[5m])) > 60
          and on (namespace, job) keelson_skipped_writes_total
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Objects wait over a minute for {{ $labels.controller }}. Raise its concurrency, or shard it.

      - alert: KeelsonWriteFight
        expr: sum by (namespace, job, controller) (rate(keelson_slowed_keys_total[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Something wakes {{ $labels.controller }} without pause. Its log names the object.

      - alert: KeelsonInvalidObjects
        expr: sum by (namespace, job, group, version, kind) (increase(keelson_decode_failures_total[30m])) > 0
        labels: { severity: info }
        annotations:
          summary: A {{ $labels.kind }} fails its schema in {{ $labels.job }}. The log names the field.

      - alert: KeelsonApiErrors
        expr: |
          sum by (namespace, job) (rate(rest_client_requests_total{code=~"5..|401|403|429|<error>"}[5m]))
          / sum by (namespace, job) (rate(rest_client_requests_total[5m])) > 0.05
          and on (namespace, job) keelson_skipped_writes_total
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Over 5% of the requests of {{ $labels.job }} to the API server fail or are refused.

      - alert: KeelsonWebhookErrors
        expr: |
          sum by (namespace, job, webhook) (rate(controller_runtime_webhook_requests_total{code!="200"}[5m]))
          / sum by (namespace, job, webhook) (rate(controller_runtime_webhook_requests_total[5m])) > 0.05
          and on (namespace, job) keelson_skipped_writes_total
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Over 5% of the calls to the webhook {{ $labels.webhook }} fail, and so may the writes behind them.
