//! The constant arguments of aggregates and scalar functions.
//!
//! The C API has no step at which an aggregate sees its constants. They come again with every row, so
//! what they describe is compiled once, and recognised after that.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use windrow::host::Constant;
use windrow::{Error, Result, TimeUnit};

use crate::capi::Vector;

/// Some constants, and what they were compiled to.
pub(crate) struct Call<T> {
    constants: Vec<Constant>,
    /// The unit of the timestamps that it was compiled for.
    unit: TimeUnit,
    pub(crate) compiled: T,
}

/// The call that a function has seen last.
pub(crate) struct LastCall<T>(Mutex<Option<Arc<Call<T>>>>);

impl<T> LastCall<T> {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// Returns what finds the call of a row, given the `constants` of all rows of a chunk.
    pub(crate) fn finder<'a>(
        &'a self,
        constants: &'a [Vector<'a>],
        unit: TimeUnit,
        compile: impl Fn(&[Constant]) -> Result<T> + 'a,
    ) -> CallFinder<'a, T> {
        CallFinder {
            last: self,
            constants,
            unit,
            compile: Box::new(compile),
            ends: vec![0; constants.len()],
            run: None,
        }
    }
}

type Compile<'a, T> = Box<dyn Fn(&[Constant]) -> Result<T> + 'a>;

/// Finds the call of each row of one chunk.
pub(crate) struct CallFinder<'a, T> {
    last: &'a LastCall<T>,
    constants: &'a [Vector<'a>],
    unit: TimeUnit,
    compile: Compile<'a, T>,
    /// For each argument, the row at which its current run of equal cells ends.
    ends: Vec<usize>,
    /// The current call, and the row at which it may change.
    run: Option<(Arc<Call<T>>, usize)>,
}

impl<T> CallFinder<'_, T> {
    /// The call of a `row`, and a later row up to which it stays the same. Rows are asked for in ascending
    /// order.
    #[inline]
    pub(crate) fn at(&mut self, row: usize) -> Result<(&Arc<Call<T>>, usize)> {
        let run = match self.run.take() {
            Some(run) if row < run.1 => run,
            _ => self.read(row)?,
        };
        let (call, end) = self.run.insert(run);
        Ok((call, *end))
    }

    fn read(&mut self, row: usize) -> Result<(Arc<Call<T>>, usize)> {
        for (end, argument) in self.ends.iter_mut().zip(self.constants) {
            if *end <= row {
                *end = argument.run_end(row);
            }
        }
        let end = self.ends.iter().copied().min().unwrap_or(usize::MAX);
        let constants: Vec<_> = self.constants.iter().map(|argument| argument.constant(row)).collect();
        let last = || self.last.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(call) = last().clone().filter(|call| call.is(&constants, self.unit)) {
            return Ok((call, end));
        }
        let call = Arc::new(Call { compiled: (self.compile)(&constants)?, constants, unit: self.unit });
        *last() = Some(Arc::clone(&call));
        Ok((call, end))
    }

    /// Makes the call of some `rows` that of their `group`, and returns it.
    #[inline]
    pub(crate) fn assign<'g>(
        &mut self,
        rows: Range<usize>,
        group: &'g mut Option<Arc<Call<T>>>,
    ) -> Result<&'g T> {
        let (call, mut end) = self.at(rows.start)?;
        let own = adopt(group, call)?;
        while end < rows.end {
            let (call, next_end) = self.at(end)?;
            own.expect_same(call)?;
            end = next_end;
        }
        Ok(&own.compiled)
    }
}

/// Makes `call` that of a `group`, which may have the same one already, but no other.
#[inline]
pub(crate) fn adopt<'g, T>(group: &'g mut Option<Arc<Call<T>>>, call: &Arc<Call<T>>) -> Result<&'g Call<T>> {
    let own = group.get_or_insert_with(|| Arc::clone(call));
    own.expect_same(call)?;
    Ok(own)
}

impl<T> Call<T> {
    fn is(&self, constants: &[Constant], unit: TimeUnit) -> bool {
        // NaN is a valid quantile, and is the same argument as itself.
        let is_same = |pair: (&Constant, &Constant)| match pair {
            (Constant::Number(a), Constant::Number(b)) => a.to_bits() == b.to_bits(),
            (a, b) => a == b,
        };
        self.unit == unit
            && self.constants.len() == constants.len()
            && self.constants.iter().zip(constants).all(is_same)
    }

    #[inline]
    fn expect_same(&self, other: &Self) -> Result<()> {
        if std::ptr::eq(self, other) || self.is(&other.constants, other.unit) {
            return Ok(());
        }
        Err(Error::Argument(
            "the settings must be constants, or at least the same in all rows of a group".to_owned(),
        ))
    }
}
