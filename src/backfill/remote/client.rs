//! A database's address and credentials, and posting one request to it.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine as _;
use rustls::crypto::CryptoProvider;
use ureq::http::header::AUTHORIZATION;
use ureq::http::{HeaderName, HeaderValue, Uri};
use ureq::tls::{RootCerts, TlsConfig};

use super::proxy;
use super::reply::Reply;
use super::secrets::without_secrets;
use crate::error::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(60);

/// The headers and parameters that say where samples go. Any other may be a credential.
const TENANT_KEYS: [&str; 6] =
    ["x-scope-orgid", "thanos-tenant", "accountid", "projectid", "db", "extra_label"];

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
    /// What names a tenant at that URL.
    tenant: BTreeSet<String>,
    headers: Vec<(HeaderName, HeaderValue)>,
    /// To be struck from what the server replies.
    secrets: Vec<String>,
    pub(super) retries: u32,
    pub(super) first_wait: Duration,
}

impl RemoteWrite {
    /// An `http` or `https` URL. A user and password in it are sent as basic authentication.
    ///
    /// The proxy is the one that curl would take from the environment.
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
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(cryptography())
            .build();
        let proxy = proxy::from_environment(scheme, uri.host().unwrap_or_default())?;
        // A redirect could carry the headers to another host.
        let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0);
        let mut remote = Self {
            agent: config.tls_config(tls).proxy(proxy).timeout_global(Some(TIMEOUT)).build().into(),
            url: uri.query().map_or_else(|| public_url.clone(), |query| format!("{public_url}?{query}")),
            tenant: BTreeSet::new(),
            public_url,
            headers: Vec::new(),
            secrets: Vec::new(),
            retries: 10,
            first_wait: Duration::from_millis(100),
        };
        let parameters = uri
            .query()
            .into_iter()
            .flat_map(|query| query.split('&'))
            .filter_map(|pair| pair.split_once('='));
        parameters.for_each(|(name, value)| remote.classify(name, value));
        let Some(user) = user else { return Ok(remote) };
        let (name, password) = user.split_once(':').unwrap_or((user, ""));
        let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        remote.secrets.extend([password.to_owned(), decoded(password), decoded(name)]);
        remote.tenant.insert(format!("user-crc32={:08x}", crc32fast::hash(decoded(name).as_bytes())));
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
        self.classify(name, value);
        Ok(self)
    }

    fn classify(&mut self, name: &str, value: &str) {
        match TENANT_KEYS.iter().find(|key| key.eq_ignore_ascii_case(name)) {
            Some(key) => drop(self.tenant.insert(format!("{key}={value}"))),
            None => self.secrets.extend(value.split_whitespace().last().map(str::to_owned)),
        }
    }

    /// The database's name in the manifest.
    pub(in crate::backfill) fn destination(&self) -> String {
        self.tenant.iter().fold(self.public_url.clone(), |name, part| format!("{name} {part}"))
    }

    /// How often a request is repeated after a 5xx, a 429 or a broken connection. Each wait is twice
    /// the last, up to a minute, or as long as `Retry-After` says. By default ten times, from 100 ms.
    pub fn retries(self, retries: u32, first_wait: Duration) -> Self {
        Self { retries, first_wait, ..self }
    }

    pub(super) fn post(&self, body: &[u8]) -> Reply {
        let request = (self.agent.post(&self.url))
            .header("Content-Encoding", "snappy")
            .header("Content-Type", "application/x-protobuf")
            .header("User-Agent", concat!("windrow/", env!("CARGO_PKG_VERSION")))
            .header("X-Prometheus-Remote-Write-Version", "0.1.0");
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        match request.send(body) {
            Ok(mut reply) => {
                let text = reply.body_mut().read_to_string().unwrap_or_default();
                let shown = without_secrets(&text, &self.secrets);
                Reply::of_response(reply.status().as_u16(), reply.headers(), &text, &shown)
            }
            Err(error) => Reply::of_error(&error, without_secrets(&error.to_string(), &self.secrets)),
        }
    }

    pub(in crate::backfill) fn failed(&self, reason: impl fmt::Display) -> Error {
        Error::io(self, std::io::Error::other(reason.to_string()))
    }
}

/// The provider that the host has installed for the process, or else ring, which builds in a sixth of
/// aws-lc's time. A host that needs post-quantum key exchange installs aws-lc.
#[allow(deprecated, reason = "rustls deprecates ring for its lack of post-quantum algorithms")]
fn cryptography() -> Arc<CryptoProvider> {
    CryptoProvider::get_default().cloned().unwrap_or_else(|| rustls::crypto::ring::default_provider().into())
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
