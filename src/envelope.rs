//! The frame around our binary formats: a magic word, a version, the body in postcard's encoding,
//! and the CRC-32 of all those. Both numbers are little-endian.
//!
//! In version 2, an *extension* follows the body of version 1. It holds histograms and start times, and
//! content without either is still written as version 1. docs/formats.md describes the formats.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Why bytes that have the right magic word and version are refused.
pub(crate) const DAMAGED: &str = "it is damaged or cut short";

/// One format. Its errors are reasons, for the caller to put in its own kind of error.
pub(crate) struct Envelope {
    /// What a message calls it.
    pub(crate) name: &'static str,
    pub(crate) magic: &'static [u8; 8],
}

impl Envelope {
    /// Frames a body, and its extension unless that is the default.
    pub(crate) fn seal<E: Serialize + Default + PartialEq>(
        &self,
        body: &impl Serialize,
        extension: &E,
    ) -> Result<Vec<u8>, String> {
        let header = |version: u32| [&self.magic[..], &version.to_le_bytes()].concat();
        let sealed = if *extension == E::default() {
            postcard::to_extend(body, header(1))
        } else {
            postcard::to_extend(&(body, extension), header(2))
        };
        let mut bytes = sealed.map_err(|error| error.to_string())?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    /// The body, and its extension.
    pub(crate) fn open<T: DeserializeOwned, E: DeserializeOwned + Default>(
        &self,
        bytes: &[u8],
    ) -> Result<(T, E), String> {
        let rest = bytes.strip_prefix(self.magic).ok_or_else(|| format!("it is not a {}", self.name))?;
        let (version, rest) = rest.split_first_chunk().ok_or(DAMAGED)?;
        let version = u32::from_le_bytes(*version);
        if !matches!(version, 1 | 2) {
            return Err(format!("it has version {version}, and this release reads versions 1 and 2"));
        }
        let (body, checksum) = rest.split_last_chunk().ok_or(DAMAGED)?;
        if crc32fast::hash(&bytes[..bytes.len() - checksum.len()]) != u32::from_le_bytes(*checksum) {
            return Err(DAMAGED.to_owned());
        }
        let opened = if version == 1 {
            postcard::from_bytes(body).map(|body| (body, E::default()))
        } else {
            postcard::from_bytes(body)
        };
        opened.map_err(|_| DAMAGED.to_owned())
    }
}

/// Words that are mostly the bits of floats, in 8 bytes each. Postcard would write an integer in up to 10.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Words(Vec<[u8; 8]>);

impl Words {
    pub(crate) fn new(words: Vec<u64>) -> Self {
        Self(words.into_iter().map(u64::to_le_bytes).collect())
    }

    pub(crate) fn to_vec(&self) -> Vec<u64> {
        self.0.iter().copied().map(u64::from_le_bytes).collect()
    }
}
