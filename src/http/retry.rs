//! What a failed request says about trying again.

use std::time::{Duration, SystemTime};

use ureq::http::HeaderMap;

/// Whether the secure connection was refused, which no repeat can change.
pub(crate) fn is_about_the_certificate(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::Io(error) => matches!(
            error.get_ref().and_then(|cause| cause.downcast_ref()),
            Some(rustls::Error::InvalidCertificate(_))
        ),
        ureq::Error::Rustls(_) | ureq::Error::Tls(_) => true,
        _ => false,
    }
}

/// `Retry-After` is seconds or a date. A date counts from the server's own clock, if it tells that.
pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let date = |name: &str| httpdate::parse_http_date(header(name)?).ok();
    match header("Retry-After")?.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => date("Retry-After")?.duration_since(date("Date").unwrap_or_else(SystemTime::now)).ok(),
    }
}
