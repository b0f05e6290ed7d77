-- sum by (op) (rate(m[1h])) every ten minutes, in DataFusion's own SQL. Times count from the grid's start.
-- The window is six steps, so samples are reduced to panes of one step, and only panes are repeated.
WITH lagged AS (
    SELECT instance, op, value, CAST(timestamp AS BIGINT) - {start} AS t,
        CAST(lag(timestamp) OVER series AS BIGINT) - {start} AS t_before, lag(value) OVER series AS before
    FROM m WINDOW series AS (PARTITION BY instance, op ORDER BY timestamp)
), marked AS (
    SELECT instance, op, t, t_before, value, (t + 599999) / 600000 AS pane,
        CASE WHEN value >= before THEN value - before ELSE value END AS rise
    FROM lagged
), panes AS (
    SELECT instance, op, pane, min(t) AS first_t, max(t) AS last_t, count(*) AS n, sum(rise) AS rise,
        min(value) FILTER (WHERE t_before IS NULL OR t_before <= (pane - 1) * 600000) AS first_value,
        min(rise) FILTER (WHERE t_before IS NULL OR t_before <= (pane - 1) * 600000) AS first_rise
    FROM marked GROUP BY instance, op, pane
), windows AS (
    SELECT op, point, sum(n) AS n, sum(rise) - first_value(first_rise ORDER BY pane) AS rise,
        first_value(first_value ORDER BY pane) AS base, CAST(max(last_t) - min(first_t) AS DOUBLE) AS span,
        min(first_t) - (point - 6) * 600000 AS head, point * 600000 - max(last_t) AS tail
    FROM (SELECT *, unnest(range(pane, pane + 6)) AS point FROM panes)
    WHERE point * 600000 <= {end} - {start}
    GROUP BY instance, op, point
), rates AS (
    SELECT op, point, rise / span / 3600 * (span
        + least(CASE WHEN head >= 1.1 * gap THEN gap / 2 ELSE head END, CASE WHEN rise > 0 THEN span * base / rise END)
        + CASE WHEN tail >= 1.1 * gap THEN gap / 2 ELSE tail END) AS rate
    FROM (SELECT *, span / (n - 1) AS gap FROM windows WHERE n > 1)
)
SELECT sum(rate) FROM rates GROUP BY op, point ORDER BY op, point
