//! What a server's reply means for a request. The servers agree on little, so the text counts too.

use std::io::ErrorKind;
use std::time::Duration;

use ureq::http::HeaderMap;

use crate::http::{is_about_the_certificate, retry_after};

const TOO_OLD_ADVICE: &str = "the server takes such old samples only within its out-of-order window: \
    out_of_order_time_window in Prometheus and Mimir, --tsdb.out-of-order.time-window in Thanos";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum WriteVerdict {
    Stored,
    /// The server has these samples, or newer ones of their series.
    Repeat,
    /// It refused some series. Mimir then stores the others, and Prometheus may not.
    BadSeries,
    /// It refused the request for another reason, which may hold for every request.
    Refused,
    /// It failed, perhaps only on this request. A repeat may succeed.
    Failed,
    /// It is down or busy. A repeat may succeed, and no other request would fare better.
    Unavailable,
    /// The URL, the credentials or the certificate are wrong, so no request can succeed.
    Misdirected,
}

pub(super) struct WriteReply {
    pub(super) verdict: WriteVerdict,
    /// Whether the server may have stored some of the samples all the same.
    pub(super) may_be_stored: bool,
    /// How long the server asks us to wait before a repeat.
    pub(super) wait: Duration,
    /// For the user, without secrets.
    pub(super) reason: String,
}

impl WriteReply {
    /// `shown` is the server's `text` as it may be printed.
    pub(super) fn of_response(status: u16, headers: &HeaderMap, text: &str, shown: &str) -> Self {
        let text = text.to_lowercase().replace(['-', '_'], " ");
        let says = |words: &[&str]| words.iter().any(|word| text.contains(word));
        let is_too_old = says(&["out of bounds", "too old"]) && !says(&["future"]);
        let is_out_of_order = says(&["out of order"]);
        let verdict = match status {
            200..=299 => WriteVerdict::Stored,
            ..=399 | 401 | 403..=405 | 407 | 415 | 501 | 505 => WriteVerdict::Misdirected,
            408 | 429 | 502..=504 => WriteVerdict::Unavailable,
            // Prometheus 2.42 answers a sample that is too old with a 500.
            _ if is_too_old => WriteVerdict::Refused,
            500.. => WriteVerdict::Failed,
            _ if says(&["future"]) => WriteVerdict::Refused,
            _ if is_out_of_order || says(&["duplicate sample", "duplicate timestamp"]) => {
                WriteVerdict::Repeat
            }
            _ if says(&["label"]) => WriteVerdict::BadSeries,
            // Thanos
            409 => WriteVerdict::Repeat,
            _ if says(&["series", "metric"]) => WriteVerdict::BadSeries,
            _ => WriteVerdict::Refused,
        };
        let mut reason = format!("the server replied {status}: {shown}");
        if is_too_old || is_out_of_order {
            reason = format!("{reason}; {TOO_OLD_ADVICE}");
        }
        let may_be_stored = !is_too_old && (status >= 500 || verdict == WriteVerdict::BadSeries);
        Self { verdict, may_be_stored, wait: retry_after(headers).unwrap_or_default(), reason }
    }

    /// For a request that got no reply. `reason` is the error as it may be printed.
    pub(super) fn of_error(error: &ureq::Error, reason: String) -> Self {
        let (verdict, may_be_stored) = match error {
            _ if is_about_the_certificate(error) => (WriteVerdict::Misdirected, false),
            ureq::Error::Io(cause) => {
                (WriteVerdict::Unavailable, cause.kind() != ErrorKind::ConnectionRefused)
            }
            ureq::Error::HostNotFound
            | ureq::Error::ConnectionFailed
            | ureq::Error::ConnectProxyFailed(_) => (WriteVerdict::Unavailable, false),
            _ => (WriteVerdict::Unavailable, true),
        };
        Self { verdict, may_be_stored, wait: Duration::ZERO, reason }
    }
}
