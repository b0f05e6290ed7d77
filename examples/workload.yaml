# Two dashboards' worth of queries, answered from panes alone.
keep_raw_data: false
queries:
  - expr: sum by (mode) (rate(node_cpu_seconds_total[1m]))
    every: 10s
  - expr: sum by (mode) (rate(node_cpu_seconds_total[5m]))
    every: 30s
  - expr: min_over_time(up[2m])
    every: 1m
