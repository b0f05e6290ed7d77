groups:
  - name: node
    interval: 15s
    rules:
      - record: mode:node_cpu:rate1m
        expr: sum by (mode) (rate(node_cpu_seconds_total[1m]))
      - record: node_cpu:busy:ratio
        expr: sum(mode:node_cpu:rate1m{mode!="idle"}) / sum(mode:node_cpu:rate1m)
      - alert: NodeBusy
        expr: node_cpu:busy:ratio > 0.6
        for: 1m
