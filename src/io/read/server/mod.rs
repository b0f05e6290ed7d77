//! Running servers as input: Prometheus's remote read, and VictoriaMetrics's export.
//!
//! `slices` cuts the needed times into requests of a good size. `client` makes one request, repeats it if
//! it fails, and gives its samples only once the reply is whole. `bodies` decodes what Prometheus sends.

pub(super) mod bodies;
mod client;
mod slices;

pub(super) use slices::read;
