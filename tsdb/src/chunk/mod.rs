//! Chunks: the samples of one series over a short time, in one of six encodings.

mod bits;
mod decode;
mod encode;
mod encoding;
mod fields;
mod histogram;
mod xor;
mod xor2;
#[cfg(target_arch = "x86_64")]
mod xor_lanes;

pub use decode::Chunk;
pub(crate) use decode::ChunkOrigin;
pub use encode::EncodedChunks;
