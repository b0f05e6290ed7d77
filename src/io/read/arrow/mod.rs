//! The formats that decode to Arrow arrays.

mod encoded;
pub(super) mod ipc;
mod labels;
mod numbers;
pub(super) mod parquet;
mod pruning;
mod refusal;
mod row_group;
mod samples;
mod table;
mod times;
