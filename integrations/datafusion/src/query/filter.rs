//! Matchers and time ranges as filters, in the forms that table providers prune with.

use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::Arc;

use datafusion::arrow::array::BooleanArray;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::cast::as_string_view_array;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::prelude::{Expr, lit};
use windrow::{MatchOperator, Matcher};

/// Keeps at least the rows whose `column`, of type `time_type`, is within `times_ms`.
pub(super) fn times(column: Expr, time_type: &DataType, times_ms: RangeInclusive<i64>) -> [Expr; 2] {
    let literal = |ms: i64| {
        let DataType::Timestamp(unit, zone) = time_type.clone() else { return lit(ms) };
        lit(match unit {
            TimeUnit::Second => ScalarValue::TimestampSecond(Some(ms.div_euclid(1_000)), zone),
            TimeUnit::Millisecond => ScalarValue::TimestampMillisecond(Some(ms), zone),
            TimeUnit::Microsecond => ScalarValue::TimestampMicrosecond(Some(ms.saturating_mul(1_000)), zone),
            TimeUnit::Nanosecond => {
                ScalarValue::TimestampNanosecond(Some(ms.saturating_mul(1_000_000)), zone)
            }
        })
    };
    [column.clone().gt_eq(literal(*times_ms.start())), column.lt_eq(literal(*times_ms.end()))]
}

/// Keeps the rows whose `column` passes `matcher`. A null counts as the empty string.
pub(super) fn label(column: Expr, matcher: &Matcher) -> Expr {
    let value = matcher.value();
    let tested = column.clone();
    let is_list_of_words = value.chars().all(|c| c.is_alphanumeric() || "|_-:/".contains(c));
    let words = || value.split('|').map(lit).collect();
    let test = match matcher.operator() {
        MatchOperator::Equal => tested.eq(lit(value)),
        MatchOperator::NotEqual => tested.not_eq(lit(value)),
        MatchOperator::Regex if is_list_of_words => tested.in_list(words(), false),
        MatchOperator::NotRegex if is_list_of_words => tested.in_list(words(), true),
        _ => ScalarUDF::from(Matches::new(matcher.clone())).call(vec![tested]),
    };
    if matcher.matches("") { test.or(column.is_null()) } else { test }
}

/// Whether `filter` calls a function of ours, which other processes do not know.
pub(super) fn has_own_function(filter: &Expr) -> bool {
    let is_own =
        |part: &Expr| Ok(matches!(part, Expr::ScalarFunction(call) if call.func.inner().is::<Matches>()));
    filter.exists(is_own).unwrap_or(true)
}

/// A matcher as a function. DataFusion's own regular expressions differ from PromQL's, in `\w` for one.
#[derive(Debug)]
struct Matches {
    matcher: Matcher,
    name: String,
    signature: Signature,
}

impl Matches {
    fn new(matcher: Matcher) -> Self {
        let signature = Signature::exact(vec![DataType::Utf8View], Volatility::Immutable);
        Self { name: format!("matches{{{matcher}}}"), matcher, signature }
    }
}

impl PartialEq for Matches {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Matches {}

impl Hash for Matches {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for Matches {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _types: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let column = call.args[0].to_array(call.number_rows)?;
        // The rows of a series tend to be neighbours, so most repeat the last verdict.
        let mut last = ("", self.matcher.matches(""));
        let verdicts = as_string_view_array(&column)?.iter().map(Option::unwrap_or_default).map(|value| {
            if value != last.0 {
                last = (value, self.matcher.matches(value));
            }
            last.1
        });
        Ok(ColumnarValue::Array(Arc::new(BooleanArray::new(verdicts.collect(), None))))
    }
}
