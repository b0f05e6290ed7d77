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
