CREATE MACRO $database.main.$dialect(
    source, query, start := NULL, "end" := NULL, step := NULL, instant := NULL, per_point := NULL, lookback := NULL,
    subquery_step := NULL, duplicates := NULL, start_timestamps := NULL, memory := NULL,
    histograms := false, warnings := false
) AS TABLE
SELECT COLUMNS(lambda c: (c != 'histogram' OR histograms) AND (c != 'warning' OR warnings))
FROM (
    SELECT unnest(__windrow_rows, max_depth := 2)
    FROM (
        SELECT __windrow_$dialect(
            __windrow_row, source, query, histograms, warnings, start, "end", step, instant, per_point, lookback,
            subquery_step, duplicates, start_timestamps, memory
        ) AS __windrow_rows
        -- The null row brings the query to the aggregate even if the table is empty.
        FROM (SELECT __windrow_row FROM query_table(source) AS __windrow_row UNION ALL SELECT NULL)
    )
)
