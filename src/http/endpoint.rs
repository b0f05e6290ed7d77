//! A database's address and credentials.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine as _;
use rustls::crypto::CryptoProvider;
use ureq::RequestBuilder;
use ureq::http::header::AUTHORIZATION;
use ureq::http::{HeaderName, HeaderValue, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::WithBody;

use super::proxy;
use super::secrets::without_secrets;
use crate::error::{Error, Result};

/// The headers and parameters that say whose samples are meant. Any other may be a credential.
const TENANT_KEYS: [&str; 6] =
    ["x-scope-orgid", "thanos-tenant", "accountid", "projectid", "db", "extra_label"];

/// A URL with its headers. It displays without credentials.
#[derive(Clone)]
pub(crate) struct Endpoint {
    agent: ureq::Agent,
    /// Without the user and the query.
    public_url: String,
    url: String,
    /// What names a tenant at that URL.
    tenant: BTreeSet<String>,
    headers: Vec<(HeaderName, HeaderValue)>,
    /// To be struck from what the server replies.
    secrets: Vec<String>,
}

impl Endpoint {
    /// An `http` or `https` URL, whose user and password are sent as basic authentication. A request fails
    /// after `timeout`. A URL that does not parse may hold a password, so the error is the caller's:
    /// `invalid`.
    pub(crate) fn new(url: &str, timeout: Duration, invalid: impl Fn() -> Error + Copy) -> Result<Self> {
        let uri: Uri = url.parse().map_err(|_| invalid())?;
        let scheme =
            uri.scheme_str().filter(|scheme| matches!(*scheme, "http" | "https")).ok_or_else(invalid)?;
        let authority = uri.authority().ok_or_else(invalid)?.as_str();
        let (user, host) = match authority.rsplit_once('@') {
            Some((user, host)) => (Some(user), host),
            None => (None, authority),
        };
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
        let mut endpoint = Self {
            agent: config.tls_config(tls).proxy(proxy).timeout_global(Some(timeout)).build().into(),
            url: uri.query().map_or_else(|| public_url.clone(), |query| format!("{public_url}?{query}")),
            tenant: BTreeSet::new(),
            public_url,
            headers: Vec::new(),
            secrets: Vec::new(),
        };
        for parameter in uri.query().unwrap_or_default().split('&') {
            if let Some((name, value)) = parameter.split_once('=') {
                endpoint.record_tenant_or_secret(name, value);
            }
        }
        match user {
            Some(user) => endpoint.with_basic_authentication(user).ok_or_else(invalid),
            None => Ok(endpoint),
        }
    }

    /// `user` is `name:password` or `name`, as a URL spells them.
    fn with_basic_authentication(mut self, user: &str) -> Option<Self> {
        let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (name, encoded_password) = user.split_once(':').unwrap_or((user, ""));
        let name = decoded(name);
        let password = decoded(encoded_password);
        let token = base64::engine::general_purpose::STANDARD.encode(format!("{name}:{password}"));
        self.tenant.insert(format!("user-crc32={:08x}", crc32fast::hash(name.as_bytes())));
        self.secrets.extend([encoded_password.to_owned(), password, name]);
        self.with_header(AUTHORIZATION.as_str(), &format!("Basic {token}"))
    }

    /// `None` if the header has a character that HTTP does not allow.
    pub(crate) fn with_header(mut self, name: &str, value: &str) -> Option<Self> {
        self.headers.push((name.parse().ok()?, value.parse().ok()?));
        self.record_tenant_or_secret(name, value);
        Some(self)
    }

    /// Sorts a header or a parameter by its name. The secret in a value such as `Bearer x` is its last word.
    fn record_tenant_or_secret(&mut self, name: &str, value: &str) {
        match TENANT_KEYS.iter().find(|key| key.eq_ignore_ascii_case(name)) {
            Some(key) => {
                self.tenant.insert(format!("{key}={value}"));
            }
            None => self.secrets.extend(value.split_whitespace().last().map(str::to_owned)),
        }
    }

    /// Tells one database and tenant from another, without any credential.
    pub(crate) fn identity(&self) -> String {
        self.tenant.iter().fold(self.public_url.clone(), |name, part| format!("{name} {part}"))
    }

    /// A request with the user's headers.
    pub(crate) fn post(&self) -> RequestBuilder<WithBody> {
        let mut request =
            self.agent.post(&self.url).header("User-Agent", concat!("windrow/", env!("CARGO_PKG_VERSION")));
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        request
    }

    /// What may be printed of a server's `text`, which may repeat a credential.
    pub(crate) fn printable(&self, text: &str) -> String {
        without_secrets(text, &self.secrets)
    }

    pub(crate) fn failed(&self, reason: impl fmt::Display) -> Error {
        Error::io(self, std::io::Error::other(reason.to_string()))
    }
}

/// The provider that the host has installed for the process, or else ring, which builds in a sixth of
/// aws-lc's time. A host that needs post-quantum key exchange installs aws-lc.
#[allow(deprecated, reason = "rustls deprecates ring for its lack of post-quantum algorithms")]
fn cryptography() -> Arc<CryptoProvider> {
    CryptoProvider::get_default().cloned().unwrap_or_else(|| rustls::crypto::ring::default_provider().into())
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.public_url)
    }
}
