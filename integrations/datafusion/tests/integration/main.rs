//! One test binary, since each takes long to link with DataFusion.

mod aggregate;
mod cluster;
mod memory;
mod processes;
mod support;
mod table_function;
