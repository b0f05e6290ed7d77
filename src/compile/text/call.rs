//! Calls of functions and aggregations.

use windrow_kernels::{Dialect, Function, Modifier};

use super::parser::Parser;
use super::term::{Form, Term};
use super::unsupported::{NATIVE_HISTOGRAM_FUNCTIONS, is_lacking, lists};
use crate::error::Span;
use crate::error::{Error, Result};
use crate::labels::{Grouping, Pattern};
use crate::plan::{
    Aggregate, Aggregation, Binary, Clock, Float, Histogram, HistogramFunction, Matching, Math, Op, Operator,
    Relabel, SortKey,
};

/// The functions that no table names.
const SHARED_FUNCTIONS: [&str; 9] = [
    "absent",
    "histogram_quantile",
    "label_join",
    "label_replace",
    "pi",
    "scalar",
    "sort",
    "sort_desc",
    "vector",
];
const PROMQL_FUNCTIONS: [&str; 6] =
    ["histogram_fraction", "histogram_quantiles", "max_of", "min_of", "sort_by_label", "sort_by_label_desc"];

/// The arguments of a call, taken one by one.
pub(super) struct Arguments {
    name: String,
    pub(super) span: Span,
    terms: std::vec::IntoIter<Term>,
}

impl Arguments {
    pub(super) fn next(&mut self, parser: &Parser<'_>) -> Result<Term> {
        self.terms
            .next()
            .ok_or_else(|| parser.error(&self.span, format!("{} needs more arguments", self.name)))
    }

    pub(super) fn optional(&mut self) -> Option<Term> {
        self.terms.next()
    }

    pub(super) fn remaining(&self) -> usize {
        self.terms.len()
    }
}

/// The functions that a query in `dialect` can call, aggregations aside.
fn function_names(dialect: Dialect) -> impl Iterator<Item = &'static str> {
    let is_promql = dialect == Dialect::PromQl;
    let rollups = dialect
        .functions()
        .iter()
        .map(|signature| signature.function())
        .filter(|&function| function != Function::InstantSelector);

    let math = Math::ALL.iter().filter(|&&function| function != Math::Negate);
    let clocks = Clock::ALL.iter().filter(move |&&clock| is_promql || clock != Clock::Range);
    let others = SHARED_FUNCTIONS.into_iter().chain(PROMQL_FUNCTIONS.into_iter().filter(move |_| is_promql));
    rollups
        .map(Function::name)
        .chain(math.map(|function| function.name()))
        .chain(clocks.map(|clock| clock.name()))
        .chain(others)
}

impl Parser<'_> {
    pub(super) fn aggregate(&mut self, function: Aggregation) -> Result<Form> {
        let start = self.here();
        self.advance();
        let leading = self.grouping(["by", "without"])?;
        let arguments = self.arguments(function.name(), &start)?;
        self.aggregate_of(function, leading, arguments)
    }

    fn aggregate_of(
        &mut self,
        function: Aggregation,
        leading: Option<Grouping>,
        mut arguments: Arguments,
    ) -> Result<Form> {
        let grouping = if leading.is_some() { leading } else { self.grouping(["by", "without"])? }
            .unwrap_or(Grouping::all());
        if !self.is_promql() && self.is_ahead(0, "limit") {
            return Err(self.error(&self.here(), "`limit` is not supported"));
        }
        let parameter = function.takes_number().then(|| self.scalar(arguments.next(self)?)).transpose()?;
        let label =
            (function == Aggregation::CountValues).then(|| self.text(arguments.next(self)?)).transpose()?;
        let input = self.vector(arguments.next(self)?)?;
        if !self.is_promql() && parameter.is_none() && label.is_none() && arguments.remaining() > 0 {
            return Err(
                self.error(&arguments.span, format!("{function} of several arguments is not supported"))
            );
        }
        self.finish_call(Op::Aggregate(Aggregate { function, input, grouping, parameter, label }), arguments)
    }

    pub(super) fn call(&mut self, written: &str) -> Result<Form> {
        let (start, dialect) = (self.here(), self.builder.dialect);
        let lowercase = written.to_ascii_lowercase();
        let ignores_case = !self.is_promql() || matches!(&*lowercase, "start" | "end" | "step" | "range");
        let name = if ignores_case { &lowercase } else { written };
        if function_names(dialect).all(|known| known != name) {
            return Err(self.unknown_function(name));
        }
        self.advance();
        let arguments = self.arguments(name, &start)?;
        self.call_of(name, arguments)
    }

    fn call_of(&mut self, name: &str, mut arguments: Arguments) -> Result<Form> {
        let dialect = self.builder.dialect;
        let signature = Function::from_name(name).and_then(|function| dialect.signature(function));
        let op = match (signature, Math::from_name(name)) {
            _ if name == "timestamp" && self.is_promql() => self.timestamp(arguments.next(self)?)?,
            (Some(signature), _) => self.rollup(signature, &mut arguments)?,
            (_, Some(function)) => self.math(function, &mut arguments)?,
            _ => self.other_function(name, &mut arguments)?,
        };
        self.finish_call(op, arguments)
    }

    fn arguments(&mut self, name: &str, start: &Span) -> Result<Arguments> {
        self.expect("(")?;
        let argument = |parser: &mut Self| {
            let term = parser.expression(0)?;
            let is_trailing = parser.is_promql() && parser.is_ahead(0, ",") && parser.is_ahead(1, ")");
            if is_trailing { Err(parser.unexpected("`)`")) } else { Ok(term) }
        };
        let terms = self.list(")", argument)?.into_iter();
        Ok(Arguments { name: name.to_owned(), span: self.since(start), terms })
    }

    fn finish_call(&mut self, op: Op, mut arguments: Arguments) -> Result<Form> {
        match arguments.optional() {
            Some(extra) => {
                Err(self.error(&extra.span, format!("{} does not take this many arguments", arguments.name)))
            }
            None => self.add(&arguments.span, op).map(Form::Node),
        }
    }

    fn unknown_function(&self, name: &str) -> Error {
        let (this, other) =
            if self.is_promql() { ("PromQL", Dialect::MetricsQl) } else { ("MetricsQL", Dialect::PromQl) };
        let aggregations =
            Aggregation::ALL.iter().filter(|function| !self.is_promql() || !function.is_metricsql_only());
        let known = function_names(self.builder.dialect).chain(aggregations.map(|function| function.name()));
        let message = if self.is_promql() && lists(NATIVE_HISTOGRAM_FUNCTIONS, name) {
            format!("{name} is not supported: it needs native histograms")
        } else if is_lacking(self.builder.dialect, name) {
            format!("{name} is not supported")
        } else if function_names(other).any(|known| known == name) || Aggregation::from_name(name).is_some() {
            format!("{name} is not supported in {this}, but it is in the {} dialect", other.name())
        } else if is_lacking(other, name) {
            format!(
                "{name} is not supported: it belongs to the {} dialect, of which windrow lacks it",
                other.name()
            )
        } else {
            let hint =
                crate::spelling::nearest(name, known).first().map(|near| format!("; did you mean {near}?"));
            format!(
                "unknown function {}{}",
                name.chars().take(80).collect::<String>(),
                hint.unwrap_or_default()
            )
        };
        self.error(&self.here(), message)
    }

    fn timestamp(&mut self, term: Term) -> Result<Op> {
        let span = term.span.clone();
        match term.form {
            Form::Selected(mut selected)
                if !selected.has_brackets && selected.selection.modifier != Some(Modifier::Anchored) =>
            {
                // A smoothed selector has no sample of its own, so Prometheus takes the plain one's time.
                selected.selection.modifier = None;
                let node = self.instant(Function::Timestamp, *selected, &span)?;
                Ok(self.builder.nodes[node].op.clone())
            }
            _ => Ok(Op::Timestamp { input: self.vector(term)? }),
        }
    }

    fn math(&mut self, function: Math, arguments: &mut Arguments) -> Result<Op> {
        let span = arguments.span.clone();
        let input = if function.is_calendar() && arguments.remaining() == 0 {
            let input = self.add(&span, Op::Clock(Clock::Time))?;
            self.add(&span, Op::ToVector { input })?
        } else {
            self.vector(arguments.next(self)?)?
        };
        let parameters = match function {
            Math::Round if arguments.remaining() == 0 => vec![self.number(&span, 1.0)?],
            _ => self.scalars(arguments, function.parameters())?,
        };
        let keep_name = !self.is_promql()
            && matches!(
                function,
                Math::Ceil | Math::Floor | Math::Round | Math::Clamp | Math::ClampMin | Math::ClampMax
            );
        Ok(Op::Map { function, input, parameters, keep_name })
    }

    fn scalars(&mut self, arguments: &mut Arguments, count: usize) -> Result<Vec<usize>> {
        (0..count).map(|_| self.scalar(arguments.next(self)?)).collect()
    }

    fn texts(&self, arguments: &mut Arguments) -> Result<Vec<String>> {
        arguments.terms.by_ref().map(|term| self.text(term)).collect()
    }

    fn other_function(&mut self, name: &str, arguments: &mut Arguments) -> Result<Op> {
        if let Some(clock) = Clock::from_name(name) {
            return Ok(Op::Clock(clock));
        }
        if let Some(function) = HistogramFunction::from_name(name) {
            return self.histogram(function, arguments).map(Op::Histogram);
        }
        if let Some(operator) = Operator::from_name(name) {
            let sides = self.scalars(arguments, 2)?;
            return Ok(Op::Binary(Binary::new(operator, sides[0], sides[1], Matching::default())));
        }
        if name == "pi" {
            return Ok(Op::Number(Float(std::f64::consts::PI)));
        }
        let first = arguments.next(self)?;
        if name == "vector" && self.is_promql() {
            return Ok(Op::ToVector { input: self.scalar(first)? });
        }
        let matchers = match &first.form {
            Form::Selected(selected) if self.is_promql() || selected.selection == Default::default() => {
                selected.matchers.clone()
            }
            _ => None,
        };
        let (input, descending) = (self.vector(first)?, name.ends_with("_desc"));
        Ok(match name {
            "vector" => self.builder.nodes[input].op.clone(),
            "scalar" => Op::ToScalar { input, exactly_one: false },
            "absent" => self.absent(input, matchers),
            "sort" | "sort_desc" => Op::Sort { input, by: SortKey::Value, descending },
            "label_join" => {
                let (label, separator) =
                    (self.text(arguments.next(self)?)?, self.text(arguments.next(self)?)?);
                Op::Relabel {
                    input,
                    label,
                    with: Relabel::Join { sources: self.texts(arguments)?, separator },
                }
            }
            "label_replace" => {
                let mut text = || self.text(arguments.next(self)?);
                let (label, replacement, source, pattern) = (text()?, text()?, text()?, text()?);
                let pattern = self.locate(&arguments.span, Pattern::new(&pattern))?;
                self.builder.patterns.count(&pattern)?;
                Op::Relabel { input, label, with: Relabel::Replace { source, pattern, replacement } }
            }
            _ => Op::Sort { input, by: SortKey::Labels(self.texts(arguments)?), descending },
        })
    }

    fn histogram(&mut self, function: HistogramFunction, arguments: &mut Arguments) -> Result<Histogram> {
        if function == HistogramFunction::Quantiles {
            let (input, label) =
                (self.vector(arguments.next(self)?)?, Some(self.text(arguments.next(self)?)?));
            return Ok(Histogram {
                function,
                input,
                label,
                parameters: self.scalars(arguments, arguments.remaining().max(1))?,
            });
        }
        let parameters =
            self.scalars(arguments, if function == HistogramFunction::Fraction { 2 } else { 1 })?;
        let input = self.vector(arguments.next(self)?)?;
        if !self.is_promql() && arguments.remaining() == 1 {
            return Err(self
                .error(&arguments.span, format!("{function} with a label for its bounds is not supported")));
        }
        Ok(Histogram { function, input, parameters, label: None })
    }
}
