//! The formats that decode to Arrow arrays.

mod batch;
mod deferred;
mod encoded;
pub(super) mod ipc;
mod labels;
pub(super) mod memory;
mod numbers;
pub(super) mod parquet;
mod pruning;
mod refusal;
mod row_group;
mod samples;
mod scattered;
mod table;
mod times;
