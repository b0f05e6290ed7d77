//! The headers of requests to a database. Clap does not parse them, since its messages would repeat credentials.

use clap::Args;
use windrow::{Error, Result};

const VARIABLE: &str = "WINDROW_REMOTE_HEADER";

#[derive(Args)]
pub struct Headers {
    /// A header for the server, such as 'Authorization: Bearer …'; may be repeated, and adds to $WINDROW_REMOTE_HEADER
    #[arg(long, value_name = "HEADER")]
    pub remote_header: Vec<String>,
    /// A header that goes only to the URLs that are read; may be repeated
    #[arg(long, value_name = "HEADER")]
    read_header: Vec<String>,
}

impl Headers {
    /// The names and values for the server that is written to, or that is read if there is no other.
    pub fn of_server(&self) -> Result<Vec<(String, String)>> {
        let variable = std::env::var_os(VARIABLE).filter(|header| !header.is_empty());
        let from_variable =
            variable.iter().map(|header| split(VARIABLE, header.to_str().unwrap_or_default()));
        from_variable
            .chain(self.remote_header.iter().map(|header| split("--remote-header", header)))
            .collect()
    }

    pub fn of_reading(&self) -> Result<Vec<(String, String)>> {
        self.read_header.iter().map(|header| split("--read-header", header)).collect()
    }
}

fn split(place: &str, header: &str) -> Result<(String, String)> {
    let (name, value) =
        header.split_once(':').ok_or_else(|| Error::input(place, "expected a name, a colon and a value"))?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

/// The scheme, host and port of a URL.
pub fn origin(url: &str) -> Option<(&str, &str)> {
    let (scheme, rest) =
        url.split_once("://").filter(|(scheme, _)| matches!(&*scheme.to_lowercase(), "http" | "https"))?;
    Some((scheme, rest.split(['/', '?']).next()?.rsplit('@').next()?))
}
