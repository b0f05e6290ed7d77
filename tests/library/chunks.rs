//! A host that keeps series in chunks.

use std::ops::RangeInclusive;
use std::sync::Mutex;

use windrow::kernels::Samples;
use windrow::storage::{Chunk, ChunkBuffer, Decoder, Listing, Storage};
use windrow::*;

use crate::support::*;

#[derive(Default)]
pub struct Host {
    pub chunks: Vec<HostChunk>,
    pub has_ids: bool,
    /// Whether it applies the matchers on `job`.
    pub has_index: bool,
    pub duplicates: Duplicates,
    /// The labels that each request asked for.
    pub asked_labels: Mutex<Vec<Option<Vec<String>>>>,
    /// The longest span of time that the decoder was asked for at once.
    pub longest_decoded_ms: Mutex<i64>,
}

pub struct HostChunk {
    pub shard: usize,
    pub id: u64,
    pub labels: LabelSet,
    pub timestamps: Vec<i64>,
    pub values: Vec<f64>,
    pub is_encoded: bool,
    /// How much wider than its samples its times are in the index. A borrowed chunk may have none there.
    pub slack_ms: Option<i64>,
}

impl HostChunk {
    pub fn new(shard: usize, id: u64, series: Series) -> Self {
        let (timestamps, values) = series.samples.into_iter().unzip();
        Self { shard, id, labels: series.labels, timestamps, values, is_encoded: false, slack_ms: None }
    }
}

impl Host {
    /// Cuts each series into chunks of up to `most` samples, which overlap now and then. They lie in
    /// any order in three shards. Some chunks are dealt out sample by sample between two.
    pub fn cut(data: &[Series], most: usize, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut chunks = Vec::new();
        for (id, series) in (0..).zip(data) {
            let mut start = 0_usize;
            while start < series.samples.len() {
                let end = series.samples.len().min(start + random.usize(1..=most));
                let overlap = if random.u8(0..4) == 0 { random.usize(0..=most) } else { 0 };
                let share = if random.u8(0..4) == 0 { 0.5 } else { 1.0 };
                let run = &series.samples[start.saturating_sub(overlap)..end];
                let (some, others) = run.iter().partition::<Vec<_>, _>(|_| random.f64() < share);
                for samples in [some, others].into_iter().filter(|samples| !samples.is_empty()) {
                    let chunk = HostChunk::new(
                        random.usize(0..3),
                        id,
                        Series { labels: series.labels.clone(), samples },
                    );
                    let is_encoded = random.bool();
                    let slack_ms = random.choice([0, 0, 9_000]);
                    let slack_ms = if random.bool() { slack_ms } else { None };
                    chunks.push(HostChunk { is_encoded, slack_ms, ..chunk });
                }
                start = end;
            }
        }
        random.shuffle(&mut chunks);
        Self { chunks, has_ids: random.bool(), has_index: random.bool(), ..Self::default() }
    }
}

impl Storage for Host {
    fn shards(&self) -> usize {
        3
    }

    fn applies(&self, matcher: &Matcher) -> bool {
        self.has_index && matcher.label() == "job"
    }

    fn duplicates(&self) -> Duplicates {
        self.duplicates
    }

    fn list<'a>(&'a self, shard: usize, request: &ScanRequest<'_>, listing: &mut Listing<'a>) -> Result<()> {
        request.check()?;
        listing.reserve(usize::MAX, self.chunks.len());
        let asked = request.labels().map(|names| names.iter().map(|&name| name.to_owned()).collect());
        self.asked_labels.lock().unwrap().push(asked);
        for (key, stored) in (0..).zip(&self.chunks).filter(|(_, chunk)| chunk.shard == shard) {
            let mut applied = request.matchers().iter().filter(|matcher| self.applies(matcher));
            if !applied.all(|matcher| matcher.matches(stored.labels.get("job").map_or("", String::as_str))) {
                continue;
            }
            let times = &stored.timestamps;
            let slack = stored.slack_ms.unwrap_or(0);
            let span = times[0] - slack..=times[times.len() - 1] + slack;
            let samples = || Samples::new(times, &stored.values, TimeUnit::Milliseconds);
            let chunk = match stored.slack_ms {
                _ if stored.is_encoded => Chunk::encoded(self, key, span, times.len()),
                Some(_) => Chunk::borrowed_within(samples()?, span),
                None => Chunk::borrowed(samples()?),
            };
            let labels = stored.labels.iter().map(|(name, value)| (name.as_str(), value.as_str()));
            if self.has_ids {
                listing.add_with_id(
                    stored.id,
                    labels.filter(|(name, _)| request.needs_label(name)),
                    [chunk],
                )?;
            } else {
                listing.add(labels, [chunk])?;
            }
        }
        Ok(())
    }
}

impl Decoder for Host {
    fn decode(&self, key: u64, times: RangeInclusive<i64>, out: &mut ChunkBuffer) -> Result<()> {
        let mut longest = self.longest_decoded_ms.lock().unwrap();
        *longest = (times.end() - times.start()).max(*longest);
        let chunk = &self.chunks[key as usize];
        out.extend(&chunk.timestamps, &chunk.values)
    }
}
