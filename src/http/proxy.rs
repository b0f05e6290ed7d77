//! Which proxy the environment names for a URL, by curl's rules.
//!
//! ureq's own rules take any of the variables for any URL, and so send plain HTTP to `HTTPS_PROXY`.

use std::net::IpAddr;

use ureq::{Proxy, ProxyProtocol};

use crate::error::{Error, Result};

/// `None` means to connect directly.
pub(super) fn from_environment(scheme: &str, host: &str) -> Result<Option<Proxy>> {
    let first_set = |names: &[&'static str]| {
        names.iter().find_map(|&name| match std::env::var(name) {
            Ok(value) if !value.is_empty() => Some((name, value)),
            _ => None,
        })
    };
    if first_set(&["no_proxy", "NO_PROXY"]).is_some_and(|(_, list)| is_exempt(host, &list)) {
        return Ok(None);
    }
    let names: &[&str] = match scheme {
        "https" => &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
        // `HTTP_PROXY` does not count, since under CGI a request's header can set it.
        _ => &["http_proxy", "all_proxy", "ALL_PROXY"],
    };
    let Some((name, url)) = first_set(names) else { return Ok(None) };
    match Proxy::new(&url) {
        Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => {
            Ok(Some(proxy))
        }
        // The URL may hold a password, so it is not shown.
        _ => Err(Error::input(name, "expected the URL of an HTTP or HTTPS proxy; no_proxy exempts a host")),
    }
}

/// Whether `list` has `*`, the host, a domain above it, or a network that holds it.
fn is_exempt(host: &str, list: &str) -> bool {
    let host = host.trim_matches(['[', ']', '.']).to_ascii_lowercase();
    list.split([',', ' ']).any(|entry| match host.parse() {
        _ if entry == "*" => true,
        Ok(address) => is_in_network(address, entry).unwrap_or(false),
        Err(_) => {
            let domain = entry.trim_start_matches('*').trim_matches('.').to_ascii_lowercase();
            host == domain || host.ends_with(&format!(".{domain}"))
        }
    })
}

/// `network` is an address, perhaps with a prefix length as in `127.0.0.0/8`.
fn is_in_network(address: IpAddr, network: &str) -> Option<bool> {
    let (base, prefix) = network.split_once('/').unwrap_or((network, "128"));
    let equal_bits = match (address, base.trim_matches(['[', ']']).parse().ok()?) {
        (address, base) if address == base => return Some(true),
        (IpAddr::V4(address), IpAddr::V4(base)) => (address.to_bits() ^ base.to_bits()).leading_zeros(),
        (IpAddr::V6(address), IpAddr::V6(base)) => (address.to_bits() ^ base.to_bits()).leading_zeros(),
        _ => return None,
    };
    Some(equal_bits >= prefix.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::is_exempt;

    #[test]
    fn a_host_is_exempt_by_name_domain_or_network() {
        let cases = [
            ("db.example.org", "localhost, Example.org", true),
            ("example.org", ".example.org", true),
            ("notexample.org", "example.org", false),
            ("example.org", ",", false),
            ("127.0.0.1", "127.0.0.0/8", true),
            ("127.0.1.1", "127.0.0.0/24,127.0.1.2,0.1.1", false),
            ("[::1]", "::1", true),
        ];
        for (host, list, want) in cases {
            assert_eq!(is_exempt(host, list), want, "{host} in {list}");
        }
    }
}
