//! Talking to a database over HTTP: its address and credentials, the proxy, and when to try again.

mod endpoint;
mod proxy;
mod retry;
mod secrets;

pub(crate) use endpoint::Endpoint;
pub(crate) use retry::{is_about_the_certificate, retry_after};
