//! Aggregate functions that give a list.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_schema::DataType;
use libduckdb_sys::*;
use windrow::Result;

use super::connection::{Connection, expect};
use super::guard::{c_string, free, give, guard};
use super::types::LogicalType;
use super::vector::Vector;
use super::write::{ListWriter, write_list};

/// An aggregate whose result is a list. A group without rows has an empty one.
pub(crate) trait Aggregate: Send + Sync + 'static {
    /// What a group has gathered.
    type State: Default + Send;

    fn item_type(&self) -> &DataType;

    /// Reads the `arguments` of some rows, and returns what then adds each run of rows to its group.
    fn prepare<'a>(
        &'a self,
        arguments: &'a [Vector<'a>],
    ) -> Result<impl FnMut(Range<usize>, &mut Self::State) -> Result<()> + 'a>;

    /// Adds `source` to `target`. The source must keep its meaning, since a window uses it again.
    fn combine(&self, source: &mut Self::State, target: &mut Self::State) -> Result<()>;

    /// Writes the result. The state must keep its meaning here too.
    fn finish(&self, state: &mut Self::State, list: &mut ListWriter<'_>) -> Result<()>;
}

/// What DuckDB keeps for a group. The threads of a window may combine one state into several at once.
type Slot<A> = Option<Box<Mutex<<A as Aggregate>::State>>>;

impl Connection {
    /// Adds a function with an overload for each list of parameters.
    pub(crate) fn add_aggregate<A: Aggregate>(
        &self,
        name: &str,
        overloads: impl IntoIterator<Item = Vec<LogicalType>>,
        body: A,
    ) -> Result<()> {
        let result = LogicalType::of(body.item_type())?.list();
        let body = Arc::new(body);
        let c_name = c_string(name);
        // SAFETY: DuckDB copies the types and the functions, and keeps `body` for as long as it may call it.
        unsafe {
            let mut set = duckdb_create_aggregate_function_set(c_name.as_ptr());
            let mut is_accepted = true;
            for parameters in overloads {
                let mut function = duckdb_create_aggregate_function();
                duckdb_aggregate_function_set_name(function, c_name.as_ptr());
                for parameter in parameters {
                    duckdb_aggregate_function_add_parameter(function, parameter.0);
                }
                duckdb_aggregate_function_set_return_type(function, result.0);
                duckdb_aggregate_function_set_special_handling(function);
                duckdb_aggregate_function_set_extra_info(
                    function,
                    give(Arc::clone(&body)),
                    Some(free::<Arc<A>>),
                );
                duckdb_aggregate_function_set_functions(
                    function,
                    Some(slot_size::<A>),
                    Some(begin::<A>),
                    Some(update::<A>),
                    Some(combine::<A>),
                    Some(finish::<A>),
                );
                duckdb_aggregate_function_set_destructor(function, Some(destroy::<A>));
                is_accepted &= duckdb_add_aggregate_function_to_set(set, function) == DuckDBSuccess;
                duckdb_destroy_aggregate_function(&mut function);
            }
            is_accepted &= duckdb_register_aggregate_function_set(self.0, set) == DuckDBSuccess;
            duckdb_destroy_aggregate_function_set(&mut set);
            expect(is_accepted, name)
        }
    }
}

/// Runs `work` on the aggregate that `info` is about, and reports its error.
///
/// # Safety
///
/// `info` is that of a call to a function that was registered with an `A`.
unsafe fn with_body<A: Aggregate>(info: duckdb_function_info, work: impl FnOnce(&A) -> Result<()>) {
    // SAFETY: as the caller promises.
    unsafe {
        let body = &*duckdb_aggregate_function_get_extra_info(info).cast::<Arc<A>>();
        guard(|| work(body), |message| duckdb_aggregate_function_set_error(info, message));
    }
}

/// The state in a slot, to add to.
///
/// # Safety
///
/// The slot has been begun, and nothing else uses it for `'a`.
unsafe fn own<'a, A: Aggregate>(slot: duckdb_aggregate_state) -> &'a mut A::State {
    // SAFETY: as the caller promises.
    let slot = unsafe { &mut *slot.cast::<Slot<A>>() };
    slot.get_or_insert_default().get_mut().unwrap_or_else(PoisonError::into_inner)
}

/// The state in a slot that other threads may read too, if it has had a row.
///
/// # Safety
///
/// The slot has been begun, and is not added to for `'a`.
unsafe fn shared<'a, A: Aggregate>(slot: duckdb_aggregate_state) -> Option<MutexGuard<'a, A::State>> {
    // SAFETY: as the caller promises.
    let slot = unsafe { &*slot.cast::<Slot<A>>() };
    Some(slot.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
}

extern "C" fn slot_size<A: Aggregate>(_: duckdb_function_info) -> idx_t {
    size_of::<Slot<A>>() as idx_t
}

unsafe extern "C" fn begin<A: Aggregate>(_: duckdb_function_info, slot: duckdb_aggregate_state) {
    // SAFETY: DuckDB has made room for a slot, and aligns it to eight bytes.
    unsafe { slot.cast::<Slot<A>>().write(None) }
}

unsafe extern "C" fn update<A: Aggregate>(
    info: duckdb_function_info,
    input: duckdb_data_chunk,
    slots: *mut duckdb_aggregate_state,
) {
    // SAFETY: there is a slot for each row, and only this thread uses those.
    unsafe {
        with_body::<A>(info, |body| {
            let arguments = Vector::all_of(input);
            let mut add = body.prepare(&arguments)?;
            let mut start = 0;
            let slots = std::slice::from_raw_parts(slots, duckdb_data_chunk_get_size(input) as usize);
            for run in slots.chunk_by(|a, b| a == b) {
                add(start..start + run.len(), own::<A>(run[0]))?;
                start += run.len();
            }
            Ok(())
        });
    }
}

unsafe extern "C" fn combine<A: Aggregate>(
    info: duckdb_function_info,
    sources: *mut duckdb_aggregate_state,
    targets: *mut duckdb_aggregate_state,
    count: idx_t,
) {
    // SAFETY: there are `count` of each, and only this thread uses the targets.
    unsafe {
        with_body::<A>(info, |body| {
            for pair in 0..count as usize {
                if let Some(mut source) = shared::<A>(*sources.add(pair)) {
                    body.combine(&mut source, own::<A>(*targets.add(pair)))?;
                }
            }
            Ok(())
        });
    }
}

unsafe extern "C" fn finish<A: Aggregate>(
    info: duckdb_function_info,
    slots: *mut duckdb_aggregate_state,
    result: duckdb_vector,
    count: idx_t,
    first_row: idx_t,
) {
    // SAFETY: there are `count` slots, and the result has as many rows from `first_row` on.
    unsafe {
        with_body::<A>(info, |body| {
            for group in 0..count as usize {
                write_list(result, first_row as usize + group, body.item_type(), |list| {
                    shared::<A>(*slots.add(group)).map_or(Ok(()), |mut state| body.finish(&mut state, list))
                })?;
            }
            Ok(())
        });
    }
}

unsafe extern "C" fn destroy<A: Aggregate>(slots: *mut duckdb_aggregate_state, count: idx_t) {
    for group in 0..count as usize {
        // SAFETY: there are `count` slots, which nothing else uses any more.
        let slot = unsafe { &mut *(*slots.add(group)).cast::<Slot<A>>() };
        let free_state = || {
            *slot = None;
            Ok(())
        };
        guard(free_state, |_| ());
    }
}
