//! Sending chunks to a database, by Prometheus's remote write 1.0.

mod message;

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::Engine as _;
use ureq::http::header::AUTHORIZATION;
use ureq::http::{HeaderName, HeaderValue, Uri};
use ureq::tls::{RootCerts, TlsConfig};

use crate::error::{Error, Result};
use crate::exec::Executor;
use crate::series::SeriesSet;

const TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const SHOWN_REPLY_CHARS: usize = 300;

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
    agent: ureq::Agent,
    /// Without the user and the query.
    public_url: String,
    url: String,
    headers: Vec<(HeaderName, HeaderValue)>,
    /// To be struck from what the server replies.
    secrets: Vec<String>,
    retries: u32,
    first_wait: Duration,
}

/// Why a request did not get through.
enum Refusal {
    /// The server saw the request, and stored none or only part of it.
    Final { status: u16, reason: String },
    /// It may or may not have been stored.
    Passing { wait: Option<Duration>, reason: String },
}

impl RemoteWrite {
    /// An `http` or `https` URL. A user and password in it are sent as basic authentication.
    pub fn new(url: &str) -> Result<Self> {
        let invalid =
            || Error::input("remote write", "expected a URL such as http://127.0.0.1:9090/api/v1/write");
        let uri: Uri = url.parse().map_err(|_| invalid())?;
        let scheme =
            uri.scheme_str().filter(|scheme| matches!(*scheme, "http" | "https")).ok_or_else(invalid)?;
        let authority = uri.authority().ok_or_else(invalid)?.as_str();
        let (user, host) =
            authority.rsplit_once('@').map_or((None, authority), |(user, host)| (Some(user), host));
        // A password with a slash would otherwise pass for a host and a path, which are shown.
        let has_bad_port =
            host.rsplit(']').next().is_some_and(|rest| rest.contains(':')) && uri.port().is_none();
        if has_bad_port || uri.path().contains('@') {
            return Err(invalid());
        }
        let public_url = format!("{scheme}://{host}{}", uri.path());
        // A redirect could carry the headers to another host.
        let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0);
        let mut remote = Self {
            agent: config
                .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
                .timeout_global(Some(TIMEOUT))
                .build()
                .into(),
            url: uri.query().map_or_else(|| public_url.clone(), |query| format!("{public_url}?{query}")),
            public_url,
            headers: Vec::new(),
            secrets: uri
                .query()
                .iter()
                .flat_map(|query| query.split('&'))
                .filter_map(|pair| Some(pair.split_once('=')?.1.to_owned()))
                .collect(),
            retries: 10,
            first_wait: Duration::from_millis(100),
        };
        let Some(user) = user else { return Ok(remote) };
        let (name, password) = user.split_once(':').unwrap_or((user, ""));
        let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        remote.secrets.extend([password.to_owned(), decoded(password), decoded(name)]);
        let token = base64::engine::general_purpose::STANDARD.encode(format!(
            "{}:{}",
            decoded(name),
            decoded(password)
        ));
        remote.header(AUTHORIZATION.as_str(), &format!("Basic {token}"))
    }

    /// Adds a header, such as `Authorization` or `X-Scope-OrgID`.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self> {
        let invalid = || Error::input("remote write", "a header has a character that HTTP does not allow");
        self.headers.push((name.parse().map_err(|_| invalid())?, value.parse().map_err(|_| invalid())?));
        self.secrets.extend(value.split_whitespace().last().map(str::to_owned));
        Ok(self)
    }

    /// How often a request is repeated after a 5xx, a 429 or a broken connection. Each wait is twice
    /// the last, up to a minute. By default ten times, from 100 ms.
    pub fn retries(self, retries: u32, first_wait: Duration) -> Self {
        Self { retries, first_wait, ..self }
    }

    /// Sends the series of the chunk whose file is `chunk`, or those that a killed run had not sent.
    ///
    /// Prometheus refuses samples that it has already. So a note beside the file counts the requests
    /// that were begun, and only one that may have been stored is allowed that refusal.
    pub(super) fn send(&self, series: &SeriesSet, chunk: &Path, executor: &Executor) -> Result<()> {
        let path = note_path(chunk);
        let note = |sent: usize, is_next_in_doubt: bool| {
            let text = format!("{sent} {is_next_in_doubt}");
            crate::atomic::write_resumable(&path, |out| {
                out.write_all(text.as_bytes()).map_err(|cause| Error::io(path.display(), cause))
            })
        };
        let earlier = std::fs::read_to_string(&path).ok().and_then(|text| {
            let (sent, is_next_in_doubt) = text.split_once(' ')?;
            sent.parse::<usize>().ok().zip(is_next_in_doubt.parse().ok())
        });
        let (sent, mut is_in_doubt) = earlier.unwrap_or((0, false));
        for (number, request) in message::requests(series).enumerate().skip(sent) {
            let body =
                snap::raw::Encoder::new().compress_vec(&request).map_err(|error| self.failed(error))?;
            note(number, true)?;
            match self.post_patiently(&body, &mut is_in_doubt, executor)? {
                None => {}
                Some(Refusal::Final { status: 400, reason }) if is_in_doubt && is_about_repeats(&reason) => {}
                Some(Refusal::Final { reason, .. } | Refusal::Passing { reason, .. }) => {
                    return note(number, is_in_doubt).and(Err(self.failed(reason)));
                }
            }
            is_in_doubt = false;
        }
        Ok(())
    }

    fn post_patiently(
        &self,
        body: &[u8],
        is_in_doubt: &mut bool,
        executor: &Executor,
    ) -> Result<Option<Refusal>> {
        let (mut retries, mut next_wait) = (0..self.retries, self.first_wait);
        loop {
            executor.check()?;
            match self.post(body, is_in_doubt) {
                Some(Refusal::Passing { wait, .. }) if retries.next().is_some() => {
                    std::thread::sleep(wait.unwrap_or_default().max(next_wait).min(LONGEST_WAIT));
                    next_wait = next_wait.saturating_mul(2);
                }
                other => return Ok(other),
            }
        }
    }

    fn post(&self, body: &[u8], is_in_doubt: &mut bool) -> Option<Refusal> {
        let request = (self.agent.post(&self.url))
            .header("Content-Encoding", "snappy")
            .header("Content-Type", "application/x-protobuf")
            .header("User-Agent", concat!("windrow/", env!("CARGO_PKG_VERSION")))
            .header("X-Prometheus-Remote-Write-Version", "0.1.0");
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let mut reply = match request.send(body) {
            Ok(reply) => reply,
            Err(error) => {
                let was_not_sent = matches!(
                    &error,
                    ureq::Error::HostNotFound | ureq::Error::ConnectionFailed
                ) || matches!(&error, ureq::Error::Io(cause) if cause.kind() == std::io::ErrorKind::ConnectionRefused);
                *is_in_doubt |= !was_not_sent;
                return Some(Refusal::Passing {
                    wait: None,
                    reason: self.without_secrets(&error.to_string()),
                });
            }
        };
        let (status, text) = (reply.status(), reply.body_mut().read_to_string().unwrap_or_default());
        let reason = format!("the server replied {status}: {}", self.without_secrets(&text));
        // A gateway may have passed the request on before it gave up.
        *is_in_doubt |= matches!(status.as_u16(), 502 | 504);
        let seconds = reply.headers().get("Retry-After").and_then(|value| value.to_str().ok()?.parse().ok());
        match status.as_u16() {
            200..300 => None,
            429 | 500.. => Some(Refusal::Passing { wait: seconds.map(Duration::from_secs), reason }),
            status => Some(Refusal::Final { status, reason }),
        }
    }

    fn without_secrets(&self, text: &str) -> String {
        let mut secrets: Vec<_> = self.secrets.iter().filter(|secret| !secret.is_empty()).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let text = secrets.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, "…"));
        text.trim().chars().take(SHOWN_REPLY_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
    }

    fn failed(&self, reason: impl fmt::Display) -> Error {
        Error::io(self, std::io::Error::other(reason.to_string()))
    }
}

fn is_about_repeats(reason: &str) -> bool {
    ["out of order", "out-of-order", "duplicate sample"].iter().any(|words| reason.contains(words))
}

fn note_path(chunk: &Path) -> PathBuf {
    crate::atomic::hidden_beside(chunk, "sent")
}

/// Removes the note of a chunk that the manifest has as finished.
pub(super) fn forget(chunk: &Path) {
    // A note that stays does no harm.
    let _ = std::fs::remove_file(note_path(chunk));
}

impl fmt::Display for RemoteWrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.public_url)
    }
}

impl fmt::Debug for RemoteWrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RemoteWrite").field(&self.public_url).finish()
    }
}
