//! Where samples are sent, and posting one request there.

use std::fmt;
use std::time::Duration;

use super::reply::WriteReply;
use crate::error::{Error, Result};
use crate::http::Endpoint;

const TIMEOUT: Duration = Duration::from_secs(60);

/// Where to send samples. Its messages and its `Debug` form never show credentials.
///
/// ```
/// let remote = windrow::backfill::RemoteWrite::new("https://me:secret@example.org/api/v1/write")?;
/// assert_eq!(remote.to_string(), "https://example.org/api/v1/write");
/// # Ok::<(), windrow::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct RemoteWrite {
    endpoint: Endpoint,
    pub(super) retries: u32,
    pub(super) first_wait: Duration,
}

impl RemoteWrite {
    /// Sends to an `http` or `https` URL. A user and password in it are sent as basic authentication.
    ///
    /// The proxy is the one that curl would take from the environment.
    ///
    /// # Errors
    ///
    /// [`Error::Input`] if `url` is no such URL, or the environment names a proxy that is neither HTTP nor
    /// HTTPS.
    pub fn new(url: &str) -> Result<Self> {
        let invalid =
            || Error::input("remote write", "expected a URL such as http://127.0.0.1:9090/api/v1/write");
        let endpoint = Endpoint::new(url, TIMEOUT, invalid)?;
        Ok(Self { endpoint, retries: 10, first_wait: Duration::from_millis(100) })
    }

    /// Adds a header, such as `Authorization` or `X-Scope-OrgID`.
    ///
    /// # Errors
    ///
    /// [`Error::Input`] if the name or the value has a character that HTTP does not allow.
    pub fn header(self, name: &str, value: &str) -> Result<Self> {
        let invalid = || Error::input("remote write", "a header has a character that HTTP does not allow");
        Ok(Self { endpoint: self.endpoint.with_header(name, value).ok_or_else(invalid)?, ..self })
    }

    /// The database's name in the manifest.
    pub(in crate::backfill) fn destination(&self) -> String {
        self.endpoint.identity()
    }

    /// How often a request is repeated after a 5xx, a 429 or a broken connection. Each wait is twice
    /// the last, up to a minute, or as long as `Retry-After` says. By default ten times, from 100 ms.
    pub fn retries(self, retries: u32, first_wait: Duration) -> Self {
        Self { retries, first_wait, ..self }
    }

    pub(super) fn post(&self, body: &[u8]) -> WriteReply {
        let request = (self.endpoint.post())
            .header("Content-Encoding", "snappy")
            .header("Content-Type", "application/x-protobuf")
            .header("X-Prometheus-Remote-Write-Version", "0.1.0");
        match request.send(body) {
            Ok(mut reply) => {
                let text = reply.body_mut().read_to_string().unwrap_or_default();
                WriteReply::of_response(
                    reply.status().as_u16(),
                    reply.headers(),
                    &text,
                    &self.endpoint.printable(&text),
                )
            }
            Err(error) => WriteReply::of_error(&error, self.endpoint.printable(&error.to_string())),
        }
    }

    pub(in crate::backfill) fn failed(&self, reason: impl fmt::Display) -> Error {
        self.endpoint.failed(reason)
    }
}

impl fmt::Display for RemoteWrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.endpoint.fmt(f)
    }
}

impl fmt::Debug for RemoteWrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RemoteWrite").field(&self.endpoint.to_string()).finish()
    }
}
