groups:
  - name: first
    rules:
      - record: job:m:rate2m
        expr: sum by (job) (rate(m[2m]))
        labels: {team: storage}
      - record: m:high
        expr: m > 60
  - name: second
    interval: 2m
    query_offset: 30s
    rules:
      - record: job:m:peak25m
        expr: max_over_time(job:m:rate2m[25m])
  - name: third
    rules:
      - record: job:latency:rate2m
        expr: sum by (job) (rate(latency[2m]))
      - alert: High
        expr: m > 40
        for: 2m
        keep_firing_for: 1m
        labels: {severity: page, where: "{{ $labels.instance }}"}
      - alert: Gone
        expr: absent(m)
        for: 80m
