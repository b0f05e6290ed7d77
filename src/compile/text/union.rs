//! MetricsQL's lists of several operands: unions, and comparisons with them.

use super::term::{Form, Term};
use super::translator::QueryTranslator;
use crate::error::{Result, TextSpan};
use crate::plan::{Call, ListFunction, NodeIndex, Op, Operator, Transform};

impl QueryTranslator<'_> {
    /// `(a, b)`, which is a union unless it holds strings.
    pub(super) fn list(&mut self, items: Vec<Term>, span: &TextSpan) -> Result<Form> {
        if matches!(items.first(), Some(Term { form: Form::Text(_), .. })) {
            return items.into_iter().map(|term| self.text(term)).collect::<Result<_>>().map(Form::Texts);
        }
        let inputs = items.into_iter().map(|term| self.vector(term)).collect::<Result<_>>()?;
        self.list_function(ListFunction::Union, inputs, span).map(Form::Union)
    }

    /// The series of all `inputs`, equal labels and all.
    pub(super) fn concatenated(&mut self, inputs: Vec<NodeIndex>, span: &TextSpan) -> Result<NodeIndex> {
        match inputs[..] {
            [only] => Ok(only),
            _ => self.list_function(ListFunction::Concatenate, inputs, span),
        }
    }

    /// `==` or `!=`, if either side is written as a union. The points of the other side stay or go.
    pub(super) fn compare_with_union(
        &mut self,
        operator: Operator,
        left: Term,
        right: Term,
        span: &TextSpan,
    ) -> Result<Form> {
        let (series, union) = if matches!(left.form, Form::Union(_)) { (right, left) } else { (left, right) };
        let inputs = vec![self.vector(series)?, self.vector(union)?];
        let function =
            if operator == Operator::Equal { ListFunction::InUnion } else { ListFunction::NotInUnion };
        self.list_function(function, inputs, span).map(Form::Node)
    }

    /// One series without labels or values.
    pub(super) fn empty_series(&mut self, span: &TextSpan) -> Result<NodeIndex> {
        let input = self.number(span, f64::NAN)?;
        self.add(span, Op::ToVector { input })
    }

    fn list_function(
        &mut self,
        function: ListFunction,
        inputs: Vec<NodeIndex>,
        span: &TextSpan,
    ) -> Result<NodeIndex> {
        self.add(span, Op::Call(Call::new(Transform::List(function), inputs)))
    }
}
