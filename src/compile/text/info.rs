//! PromQL's `info`, which reads info series at the times at which its argument reads its first selector.

use windrow_kernels::Function;

use super::arguments::Arguments;
use super::shift::Shift;
use super::term::{Form, Term};
use super::translator::QueryTranslator;
use crate::error::Result;
use crate::labels::{METRIC_NAME, MatchOperator, Matcher};
use crate::plan::{Duration, Info, Op, Rollup, Selection};

impl QueryTranslator<'_> {
    pub(super) fn info(&mut self, arguments: &mut Arguments) -> Result<Op> {
        let span = &arguments.span.clone();
        let series = arguments.next(self)?;
        let Shift { offsets, at, .. } = series.shift.clone().unwrap_or_default();
        let input = self.vector(series)?;
        let mut matchers = match arguments.optional() {
            Some(Term { form: Form::Matchers(matchers), .. }) => matchers,
            _ => Vec::new(),
        };
        let on_names = || matchers.iter().filter(|matcher| matcher.label() == METRIC_NAME);
        if on_names().next().is_none() {
            matchers.push(Matcher::metric("target_info"));
        } else if on_names()
            .all(|matcher| matches!(matcher.operator(), MatchOperator::NotEqual | MatchOperator::NotRegex))
        {
            matchers.push(Matcher::regex(METRIC_NAME, ".+_info")?);
        }

        // A scan needs a matcher that rejects the empty string.
        let mut scanned = matchers.clone();
        if matchers.iter().all(|matcher| matcher.matches("")) {
            scanned.push(Matcher::not_equal(METRIC_NAME, ""));
        }
        let scan = self.builder.add(Op::scan(scanned))?;
        let offset = offsets.into_iter().try_fold(Duration::default(), Duration::plus)?;
        let selection = Selection { offset, at, ..Selection::window_ms(self.builder.lookback_ms) };
        let newest = Rollup::new(Function::InstantSelector, scan, selection, Vec::new());
        let timestamp = Rollup { function: Function::Timestamp, keep_name: true, ..newest.clone() };
        let times = self.add(span, Op::Rollup(timestamp))?;
        let samples = self.add(span, Op::Rollup(newest))?;
        Ok(Op::Info(Info { input, times, samples, matchers }))
    }
}
