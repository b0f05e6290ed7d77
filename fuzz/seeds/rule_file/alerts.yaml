team:
  - name: g
    eval_offset: -10s
    labels: {job: "%{SITE}"}
    rules:
      - {alert: Hot, expr: m > 1, for: 1m, keep_firing_for: 2m, labels: {v: "{{ $labels.job }} {{- $value }}"}}
      - {record: x, expr: "count(ALERTS) or x + 1"}
