//! One test binary, since each takes long to link with DataFusion.

mod aggregate;
mod cluster;
mod codec;
mod conformance;
mod datasets;
mod memory;
mod object_store;
mod ordered;
mod placement;
mod processes;
mod support;
mod table_function;
mod tables;
