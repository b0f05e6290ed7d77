//! The frame around our binary formats: a magic word, a version, the body in postcard's encoding,
//! and the CRC-32 of all those. Both numbers are little-endian.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Why bytes that have the right magic word and version are refused.
pub(crate) const DAMAGED: &str = "it is damaged or cut short";

/// One format. Its errors are reasons, for the caller to put in its own kind of error.
pub(crate) struct Envelope {
    /// What a message calls it.
    pub(crate) name: &'static str,
    pub(crate) magic: &'static [u8; 8],
    pub(crate) version: u32,
}

impl Envelope {
    pub(crate) fn seal(&self, body: &impl Serialize) -> Result<Vec<u8>, String> {
        let header = [&self.magic[..], &self.version.to_le_bytes()].concat();
        let mut bytes = postcard::to_extend(body, header).map_err(|error| error.to_string())?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    pub(crate) fn open<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T, String> {
        let rest = bytes.strip_prefix(self.magic).ok_or_else(|| format!("it is not a {}", self.name))?;
        let (version, rest) = rest.split_first_chunk().ok_or(DAMAGED)?;
        let version = u32::from_le_bytes(*version);
        if version != self.version {
            return Err(format!("it has version {version}, and this release reads version {}", self.version));
        }
        let (body, checksum) = rest.split_last_chunk().ok_or(DAMAGED)?;
        if crc32fast::hash(&bytes[..bytes.len() - checksum.len()]) != u32::from_le_bytes(*checksum) {
            return Err(DAMAGED.to_owned());
        }
        postcard::from_bytes(body).map_err(|_| DAMAGED.to_owned())
    }
}
