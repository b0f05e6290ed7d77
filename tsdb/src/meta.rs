//! `meta.json`, which says when a block has samples and which other blocks it replaces.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::file::FileBytes;

pub(crate) const META_FILE: &str = "meta.json";

/// Blocks with these hints hold no regular period of the log, so they do not tell where its replay begins.
const IRREGULAR_HINTS: [&str; 3] = ["from-out-of-order", "from-stale-series", "from-selected-series"];

/// External labels that Mimir uses for its own bookkeeping.
const SHARD_LABEL: &str = "__compactor_shard_id__";
const BOOKKEEPING_LABELS: [&str; 4] = ["__org_id__", "__ingester_id__", "__out_of_order__", SHARD_LABEL];

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct BlockMeta {
    pub(crate) ulid: String,
    #[serde(default)]
    pub(crate) min_time: i64,
    /// The block's end, which is later than every sample.
    #[serde(default)]
    pub(crate) max_time: i64,
    #[serde(default)]
    pub(crate) stats: Stats,
    #[serde(default)]
    pub(crate) compaction: Compaction,
    pub(crate) version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) thanos: Option<Thanos>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Stats {
    pub(crate) num_samples: usize,
    pub(crate) num_float_samples: usize,
    pub(crate) num_histogram_samples: usize,
    pub(crate) num_series: usize,
    pub(crate) num_chunks: usize,
}

/// Go writes an empty list or map as `null`, so those are options here.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Compaction {
    pub(crate) level: u32,
    /// The blocks of level 1 whose samples it holds.
    pub(crate) sources: Option<BTreeSet<String>>,
    /// The blocks that it was made from.
    #[serde(skip_serializing)]
    parents: Option<Vec<Parent>>,
    #[serde(skip_serializing)]
    hints: Option<Vec<String>>,
    #[serde(skip_serializing)]
    pub(crate) deletable: bool,
}

#[derive(Debug, Deserialize)]
struct Parent {
    ulid: String,
}

/// What Thanos and Mimir add.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Thanos {
    pub(crate) labels: Option<BTreeMap<String, String>>,
    pub(crate) downsample: Downsample,
    pub(crate) source: String,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Downsample {
    resolution: i64,
}

impl Compaction {
    /// The compaction record of a new block, which is its own source.
    pub(crate) fn of_new(ulid: &str) -> Self {
        Self { level: 1, sources: Some([ulid.to_owned()].into()), ..Self::default() }
    }
}

impl BlockMeta {
    pub(crate) fn read(block: &Path) -> Result<Self> {
        let file = FileBytes::open(block.join(META_FILE))?;
        let meta: Self = serde_json::from_slice(&file).map_err(|error| {
            let earlier_lines =
                file.split_inclusive(|&byte| byte == b'\n').take(error.line().saturating_sub(1));
            let offset = earlier_lines.map(<[u8]>::len).sum::<usize>() + error.column().saturating_sub(1);
            Error::damaged(&file.path, offset, error)
        })?;
        if meta.version != 1 {
            let reason = format!("version {} is not supported", meta.version);
            return Err(Error::damaged(&file.path, 0, reason));
        }
        Ok(meta)
    }

    pub(crate) fn times(&self) -> RangeInclusive<i64> {
        self.min_time..=self.max_time.saturating_sub(1)
    }

    pub(crate) fn is_downsampled(&self) -> bool {
        self.thanos.as_ref().is_some_and(|thanos| thanos.downsample.resolution != 0)
    }

    /// Whether the log's samples before its `max_time` have gone into it.
    pub(crate) fn continues_in_log(&self) -> bool {
        !self.compaction.hints.iter().flatten().any(|hint| IRREGULAR_HINTS.contains(&hint.as_str()))
    }

    fn thanos_labels(&self) -> impl Iterator<Item = (&str, &str)> {
        let labels = self.thanos.iter().flat_map(|thanos| thanos.labels.iter().flatten());
        labels.map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(crate) fn external_labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.thanos_labels().filter(|(name, value)| !BOOKKEEPING_LABELS.contains(name) && !value.is_empty())
    }

    /// The blocks that it was made from, unless it is a shard and so has only some of their series.
    pub(crate) fn whole_parents(&self) -> impl Iterator<Item = &str> {
        let is_shard = self.thanos_labels().any(|(name, _)| name == SHARD_LABEL);
        let parents = match &self.compaction.parents {
            Some(parents) if !is_shard => &parents[..],
            _ => &[],
        };
        parents.iter().map(|parent| parent.ulid.as_str())
    }

    /// Whether Thanos would read this block in place of `other`, because it has all of `other`'s sources. Of
    /// two with the same sources, the newer one counts.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let (Some(ours), Some(theirs)) = (&self.compaction.sources, &other.compaction.sources) else {
            return false;
        };
        let is_larger_or_newer = (ours.len(), &self.ulid) > (theirs.len(), &other.ulid);
        self.thanos.is_some()
            && other.thanos.is_some()
            && is_larger_or_newer
            && !theirs.is_empty()
            && theirs.is_subset(ours)
            && self.thanos_labels().eq(other.thanos_labels())
    }
}
