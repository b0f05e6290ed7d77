//! The manifest: a line of JSON with all that decides the output, then one for each finished chunk.
//! A later line for a chunk replaces an earlier one.
//!
//! Lines are only ever added, under a lock, so shards can share a folder. A line that was cut short counts
//! for nothing. The serde forms here are the stored format, which docs/formats.md describes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::rules::Definition;
use crate::error::{Error, Result};
use crate::time::{format_duration, format_time};

/// Readers of tables, ours included, take a file of this name for a side file and skip it.
const MANIFEST_NAME: &str = "_manifest";

const VERSION: u32 = 1;

/// All that decides a backfill's output. A run goes on in a folder only if its job is the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) chunk_ms: i64,
    pub(super) start_ms: i64,
    pub(super) end_ms: i64,
    /// The settings of the evaluation, the reader and the output, by name.
    pub(super) settings: BTreeMap<String, String>,
    pub(super) rules: Vec<Definition>,
    /// A checksum of each file, and the identity of each database.
    pub(super) input: Vec<String>,
}

/// The first line.
#[derive(Serialize, Deserialize)]
struct Header<T> {
    /// The version of the format.
    windrow_backfill: u32,
    #[serde(flatten)]
    job: T,
}

/// A finished chunk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Chunk {
    pub(super) start_ms: i64,
    #[serde(flatten)]
    pub(super) written: Written,
    pub(super) rules: Vec<Tally>,
    /// The databases that have all of the chunk.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) sent: Vec<Sent>,
    /// The databases that lack some of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) unsent: Vec<Unsent>,
}

#[cfg(feature = "remote-write")]
impl Chunk {
    pub(super) fn is_sent_to(&self, destination: &str) -> bool {
        self.sent.iter().any(|sent| sent.to == destination)
    }

    pub(super) fn progress_to(&self, destination: &str) -> Option<&Progress> {
        self.unsent.iter().find(|unsent| unsent.to == destination).map(|unsent| &unsent.progress)
    }
}

/// A database that lacks some of a chunk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Unsent {
    pub(super) to: String,
    pub(super) progress: Progress,
}

/// How far the sending of a chunk to one database has got. Its requests are numbered from 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Progress {
    /// The checksum of the destination and all requests, so that the progress of other work counts for
    /// nothing.
    pub(super) checksum: u32,
    /// How many requests have been answered, the refused ones included.
    pub(super) sent_requests: usize,
    /// How many were refused as repeats, and count as stored since an earlier try may have stored them.
    pub(super) doubtful_requests: usize,
    /// Whether the database may have stored the next request.
    pub(super) is_next_in_doubt: bool,
    #[serde(default)]
    pub(super) last_accepted: Option<usize>,
    #[serde(default)]
    pub(super) refused: BTreeMap<usize, Refusal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Refusal {
    /// Whether the database may have stored some of the request all the same.
    pub(super) may_be_stored: bool,
    pub(super) reason: String,
}

/// A database that has all of a chunk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sent {
    pub(super) to: String,
    pub(super) doubtful_requests: usize,
}

/// What was written to the folder for a chunk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Written {
    pub(super) bytes: u64,
    /// The names of the chunk's blocks, if it was written as blocks and not as a file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) blocks: Vec<String>,
    pub(super) markers_left_out: usize,
    pub(super) nans_left_out: usize,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(super) histograms_left_out: usize,
    /// Values that lost to an earlier rule's for the same series and time.
    pub(super) conflicts: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// What one rule gave in one chunk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Tally {
    pub(super) series: usize,
    pub(super) points: usize,
    pub(super) failed_evaluations: usize,
    /// Why the first failed evaluation failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) failure: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) firing: Vec<Firing>,
}

/// An alert that fired in a chunk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Firing {
    pub(super) labels: BTreeMap<String, String>,
    /// The evaluation at which it began to fire, which may lie in an earlier chunk.
    pub(super) since_ms: i64,
    /// The chunk's last evaluation at which it was still firing.
    pub(super) last_ms: i64,
}

impl Tally {
    /// Takes note of an alert that fires at later evaluations of the chunk than any so far.
    pub(super) fn add_firing(&mut self, firing: Firing) {
        let place = self.firing.binary_search_by(|known| {
            (&known.labels, known.since_ms).cmp(&(&firing.labels, firing.since_ms))
        });
        match place {
            Ok(known) => self.firing[known] = firing,
            Err(new) => self.firing.insert(new, firing),
        }
    }

    pub(super) fn add_failures(&mut self, evaluations: usize, first: Option<String>) {
        self.failed_evaluations += evaluations;
        self.failure = self.failure.take().or(first);
    }
}

pub(super) struct Manifest {
    path: PathBuf,
    /// `None` until a run has begun.
    pub(super) job: Option<Job>,
    pub(super) chunks: BTreeMap<i64, Chunk>,
}

impl Manifest {
    pub(super) fn open(folder: &Path) -> Result<Self> {
        let mut manifest = Self { path: folder.join(MANIFEST_NAME), job: None, chunks: BTreeMap::new() };
        match std::fs::read(&manifest.path) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {}
            content => manifest.parse(&content.map_err(|cause| manifest.failed(cause))?)?,
        }
        Ok(manifest)
    }

    fn failed(&self, cause: std::io::Error) -> Error {
        Error::io(self.path.display(), cause)
    }

    fn refuse(&self, reason: impl std::fmt::Display) -> Error {
        Error::Resume {
            folder: self.path.parent().unwrap_or(&self.path).to_owned(),
            reason: reason.to_string(),
        }
    }

    fn parse(&mut self, content: &[u8]) -> Result<()> {
        let mut lines = content.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let Some(header) = lines.next() else {
            self.job = None;
            self.chunks.clear();
            return Ok(());
        };
        let damaged = |error| self.refuse(format_args!("its manifest is damaged: {error}"));
        let version = serde_json::from_slice::<Header<()>>(header).map_err(damaged)?.windrow_backfill;
        if version != VERSION {
            return Err(self.refuse(format_args!(
                "its manifest has version {version}, and this release reads {VERSION}"
            )));
        }
        let job = serde_json::from_slice::<Header<Job>>(header).map_err(damaged)?.job;
        let chunks: Vec<Chunk> =
            lines.map(serde_json::from_slice).collect::<Result<_, _>>().map_err(damaged)?;
        if job.chunk_ms <= 0 || chunks.iter().any(|chunk| chunk.rules.len() != job.rules.len()) {
            return Err(self.refuse("its manifest is damaged"));
        }
        self.job = Some(job);
        self.chunks = chunks.into_iter().map(|chunk| (chunk.start_ms, chunk)).collect();
        Ok(())
    }

    /// Refuses to go on with another job than the one that was begun.
    pub(super) fn check_same_job(&self, job: &Job) -> Result<()> {
        let Some(begun) = &self.job else { return Ok(()) };
        let mut names = begun.settings.keys().chain(job.settings.keys());
        let other_setting = names.find(|&name| begun.settings.get(name) != job.settings.get(name));
        let difference = if begun.rules != job.rules {
            "other rules"
        } else if begun.input != job.input {
            "other input"
        } else if begun.start_ms != job.start_ms || begun.end_ms != job.end_ms {
            let [start, end] = [begun.start_ms, begun.end_ms].map(format_time);
            &format!("another range, from {start} to {end}")
        } else if begun.chunk_ms != job.chunk_ms {
            &format!("another chunk length, {}", format_duration(begun.chunk_ms))
        } else if let Some(name) = other_setting {
            match begun.settings.get(name) {
                Some(value) => &format!("another setting of {name}, {value:?}"),
                None => &format!("no setting of {name}"),
            }
        } else {
            return Ok(());
        };
        Err(self.refuse(format_args!("it was begun with {difference}")))
    }

    /// Records `job`, unless it has been begun.
    pub(super) fn begin(&mut self, job: Job) -> Result<()> {
        let mut file = self.lock().map_err(|cause| self.failed(cause))?;
        let content = read_all(&mut file).map_err(|cause| self.failed(cause))?;
        self.parse(&content)?;
        if self.job.is_none() {
            add_line(&file, &Header { windrow_backfill: VERSION, job: &job })
                .map_err(|cause| self.failed(cause))?;
        }
        self.check_same_job(&job)?;
        self.job = Some(job);
        Ok(())
    }

    /// Adds a line for a chunk, unless the manifest already says the same of it.
    pub(super) fn record_chunk(&mut self, chunk: Chunk) -> Result<()> {
        if self.chunks.get(&chunk.start_ms) != Some(&chunk) {
            self.lock().and_then(|file| add_line(&file, &chunk)).map_err(|cause| self.failed(cause))?;
            self.chunks.insert(chunk.start_ms, chunk);
        }
        Ok(())
    }

    /// The file, locked until it is closed, without any line that was cut short.
    fn lock(&self) -> std::io::Result<File> {
        let mut file =
            File::options().read(true).write(true).create(true).truncate(false).open(&self.path)?;
        file.lock()?;
        let mut last = [b'\n'];
        if file.seek(std::io::SeekFrom::End(0))? > 0 {
            file.seek_relative(-1)?;
            file.read_exact(&mut last)?;
        }
        if last != *b"\n" {
            let content = read_all(&mut file)?;
            file.set_len(memchr::memrchr(b'\n', &content).map_or(0, |end| end as u64 + 1))?;
        }
        Ok(file)
    }
}

fn read_all(file: &mut File) -> std::io::Result<Vec<u8>> {
    let mut content = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut content)?;
    Ok(content)
}

fn add_line(mut file: &File, line: &impl Serialize) -> std::io::Result<()> {
    let mut line = serde_json::to_vec(line)?;
    line.push(b'\n');
    file.seek(std::io::SeekFrom::End(0))?;
    file.write_all(&line)?;
    file.sync_all()
}
