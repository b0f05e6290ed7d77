kind: List
items:
- spec:
    groups:
    - {name: g, eval_offset: 5s, rules: [{record: x, expr: m offset 11m}]}
---
