//! The functions and aggregations that VictoriaMetrics has and windrow lacks, so that a refusal
//! does not call them typos.

use windrow_kernels::Dialect;

const METRICSQL: &str = "
    alias range_median ru ttf union
    bitmap_and bitmap_or bitmap_xor drop_empty_series now rand rand_exponential rand_normal timezone_offset
    interpolate keep_last_value keep_next_value remove_resets smooth_exponential
    running_avg running_max running_min running_sum
    range_avg range_first range_last range_linear_regression range_mad range_max range_min range_normalize
    range_quantile range_stddev range_stdvar range_sum range_trim_outliers range_trim_spikes range_trim_zscore
    range_zscore
    drop_common_labels label_copy label_del label_graphite_group label_keep label_lowercase label_map label_match
    label_mismatch label_move label_set label_transform label_uppercase label_value labels_equal
    limit_offset sort_by_label sort_by_label_desc sort_by_label_numeric sort_by_label_numeric_desc
    buckets_limit histogram_avg histogram_fraction histogram_quantiles histogram_share histogram_stddev
    histogram_stdvar prometheus_buckets
    distinct histogram limitk mad mode outliers_iqr outliers_mad outliersk quantiles share zscore
    bottomk_avg bottomk_last bottomk_max bottomk_median bottomk_min topk_avg topk_last topk_max topk_median topk_min";

/// Whether the engine of `dialect` has a function of this name that windrow lacks.
pub(super) fn is_lacking(dialect: Dialect, name: &str) -> bool {
    dialect == Dialect::MetricsQl && METRICSQL.split_ascii_whitespace().any(|listed| listed == name)
}
