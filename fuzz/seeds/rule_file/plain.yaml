groups:
- name: g
  interval: 1m
  query_offset: 10s
  limit: 3
  labels: &l {a: b}
  rules:
  - {record: x, expr: "sum(rate(m[12m]))", labels: *l}
  - {record: y, expr: "max_over_time(x[15m:2m] offset -1m) + x @ 60"}
  - {alert: z, expr: y > 1}
