//! Sending a query to Ballista's processes: from the client to the scheduler, and from there to the
//! executors.

#[cfg(feature = "ballista")]
mod codec;
mod transport;

#[cfg(feature = "ballista")]
pub use codec::physical_codec;
pub(crate) use transport::add_transport;
