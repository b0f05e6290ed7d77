//! Sending chunks to a database, by Prometheus's remote write 1.0.

mod client;
mod message;
mod progress;
mod reply;
mod upload;

pub use client::RemoteWrite;
pub(super) use upload::Upload;
