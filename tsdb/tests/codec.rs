//! The fast XOR decoders against one that reads a bit at a time, and the index against a filter.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use windrow_tsdb::{
    Block, BlockWriter, Candidate, Chunk, Directory, EncodedChunks, Error, Matcher, Sample, Value,
    read_floats,
};

const ALL_TIMES: std::ops::RangeInclusive<i64> = i64::MIN..=i64::MAX;
const MARKER: u64 = 0x7ff0_0000_0000_0002;

type Labels = BTreeMap<&'static str, String>;

fn config(cases: u32) -> Config {
    let default = Config::default();
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { default.cases } else { cases };
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..default }
}

/// Reads a stream one bit at a time.
struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl Bits<'_> {
    fn take(&mut self, width: u32) -> Option<u64> {
        let mut number = 0;
        for _ in 0..width {
            let bit = self.bytes.get(self.position / 8)? >> (7 - self.position % 8) & 1;
            number = number << 1 | u64::from(bit);
            self.position += 1;
        }
        Some(number)
    }

    fn varint(&mut self) -> Option<u64> {
        let mut number = 0;
        for nth in 0..10 {
            let byte = self.take(8)?;
            number |= (byte & 0x7f) << (7 * nth);
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    fn delta_of_delta(&mut self) -> Option<i64> {
        for width in [0, 14, 17, 20] {
            if self.take(1)? == 0 {
                let bits = self.take(width)? as i64;
                return Some(if 2 * bits > 1 << width { bits - (1 << width) } else { bits });
            }
        }
        Some(self.take(64)? as i64)
    }
}

/// The times and the bits of the values in an XOR chunk, or `None` if it is damaged.
fn naive_xor(data: &[u8]) -> Option<Vec<(i64, u64)>> {
    let mut bits = Bits { bytes: data, position: 0 };
    let mut samples: Vec<(i64, u64)> = Vec::new();
    let mut delta = 0_i64;
    let mut window = None;
    for nth in 0..bits.take(16)? {
        let Some(&(time, mut value)) = samples.last() else {
            let zigzag = bits.varint()?;
            let time = if zigzag % 2 == 0 { (zigzag / 2) as i64 } else { !((zigzag / 2) as i64) };
            samples.push((time, bits.take(64)?));
            continue;
        };
        delta = if nth == 1 { bits.varint()? as i64 } else { delta.wrapping_add(bits.delta_of_delta()?) };
        if bits.take(1)? == 1 {
            if bits.take(1)? == 1 {
                let leading = bits.take(5)? as u32;
                let width = Some(bits.take(6)? as u32).filter(|&width| width > 0).unwrap_or(64);
                window = Some((width, 64_u32.checked_sub(leading + width)?));
            }
            let (width, trailing) = window?;
            value ^= bits.take(width)? << trailing;
        }
        samples.push((time.wrapping_add(delta), value));
    }
    samples.is_sorted_by_key(|sample| sample.0).then_some(samples)
}

fn fast_xor(all_data: &[&[u8]]) -> Option<Vec<(i64, u64)>> {
    let chunks = all_data
        .iter()
        .map(|data| Chunk::new(1, data, Path::new("chunk"), 0).ok())
        .collect::<Option<Vec<_>>>()?;
    let mut times = Vec::new();
    let mut values = Vec::new();
    Chunk::read_floats(&chunks, &mut times, &mut values).ok()?;
    Some(times.into_iter().zip(values.into_iter().map(f64::to_bits)).collect())
}

/// The data of the chunk that these samples are written as.
fn chunk_data(samples: &[(i64, u64)]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let block = block_of(folder.path(), &[(Labels::new(), encoded(samples))]);
    let segment = std::fs::read(block.path().join("chunks/000001")).unwrap();
    // The segment's header, the chunk's length and its encoding precede the data, and a checksum follows.
    let start = if segment[8] < 0x80 { 10 } else { 11 };
    segment[start..segment.len() - 4].to_vec()
}

/// Times whose deltas change by amounts around every limit of a code, and values that repeat, drift and jump.
fn floats() -> impl Strategy<Value = Vec<(i64, u64)>> {
    let near_a_limit = (select(vec![12, 13, 16, 19, 40]), -1..=1_i64, any::<bool>())
        .prop_map(|(power, beside, is_negative)| ((1 << power) + beside) * if is_negative { -1 } else { 1 });
    let change = prop_oneof![12 => Just(0), 6 => -30..30_i64, 1 => near_a_limit];
    let flipped = prop_oneof![Just(0), 0..256_u64, (0..64_u32).prop_map(|bit| 1 << bit), any::<u64>()];
    (-(1_i64 << 50)..1 << 50, vec((change, flipped, 0..20), 1..200)).prop_map(|(mut time, draws)| {
        let mut delta = 15_000;
        let mut bits = 0;
        let sample = |(change, flipped, chance): (i64, u64, i32)| {
            delta = (delta + change).max(1);
            time += delta;
            bits ^= flipped;
            (time, if chance == 0 { MARKER } else { bits })
        };
        draws.into_iter().map(sample).collect()
    })
}

fn block_of(folder: &Path, series: &[(Labels, EncodedChunks)]) -> Block {
    let mut writer = BlockWriter::create(folder, "draft").unwrap();
    for (_, chunks) in series {
        writer.add(chunks).unwrap();
    }
    let labels = series.iter().map(|(labels, _)| labels.iter().map(|(name, value)| (*name, value.as_str())));
    writer.finish(labels, &[]).unwrap().publish().unwrap();
    Directory::open(folder, &ALL_TIMES).unwrap().blocks.remove(0)
}

fn encoded(samples: &[(i64, u64)]) -> EncodedChunks {
    let (times, values): (Vec<i64>, Vec<f64>) =
        samples.iter().map(|&(time, bits)| (time, f64::from_bits(bits))).unzip();
    let mut chunks = EncodedChunks::default();
    chunks.push_floats(&times, &values).unwrap();
    chunks
}

fn label_sets() -> impl Strategy<Value = BTreeSet<Labels>> {
    btree_set(
        btree_map(select(vec!["Zone", "__name__", "job"]), (0..90).prop_map(|n: i32| n.to_string()), 0..4),
        1..150,
    )
}

/// Each item of `damage` picks a chunk, an offset in it, and a byte to put there. A low byte cuts it short.
fn check_xor(
    all_samples: Vec<Vec<(i64, u64)>>,
    damage: Vec<(usize, usize, u8)>,
) -> Result<(), TestCaseError> {
    let all_samples: Vec<_> = all_samples.iter().map(|samples| &samples[..samples.len().min(120)]).collect();
    let whole: Vec<_> = all_samples.iter().map(|samples| chunk_data(samples)).collect();
    let both = |all_data: &[Vec<u8>]| {
        let naive = all_data.iter().map(|data| naive_xor(data)).collect::<Option<Vec<_>>>();
        (fast_xor(&all_data.iter().map(Vec::as_slice).collect::<Vec<_>>()), naive.map(|all| all.concat()))
    };
    prop_assert_eq!(both(&whole), (Some(all_samples.concat()), Some(all_samples.concat())));
    for (nth, at, byte) in damage {
        let mut damaged = whole.clone();
        let nth = nth % whole.len();
        let at = at % whole[nth].len();
        if byte < 32 {
            damaged[nth].truncate(at)
        } else {
            damaged[nth][at] = byte
        }
        let (fast, naive) = both(&damaged);
        prop_assert_eq!(fast, naive);
    }
    Ok(())
}

/// For each sample, `restarts` says whether its start time stays (0 or 1), is lost (2) or is new (3).
fn check_round_trip(
    samples: Vec<(i64, u64)>,
    restarts: Vec<i64>,
    has_starts: bool,
) -> Result<(), TestCaseError> {
    let mut start = 0;
    let sample = |(&(time, bits), restart): (&(i64, u64), i64)| {
        match restart {
            2 if has_starts => start = 0,
            3 if has_starts => start = time - 7,
            _ => {}
        }
        Sample { time, start, value: Value::Float(f64::from_bits(bits)) }
    };
    let written: Vec<Sample> = samples.iter().zip(restarts).map(sample).collect();
    let mut chunks = EncodedChunks::default();
    chunks.push(&written).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let block = block_of(folder.path(), &[(Labels::new(), chunks)]);

    let bits = |sample: &Sample| match sample.value {
        Value::Float(value) => (sample.time, sample.start, value.to_bits()),
        Value::Histogram(_) => unreachable!(),
    };
    let series = block.select(&[]).unwrap()[0];
    let times = samples[samples.len() / 3].0..=samples[samples.len() * 2 / 3].0;
    let expected: Vec<_> = written.iter().map(bits).filter(|sample| times.contains(&sample.0)).collect();
    let mut found = Vec::new();
    block
        .read(series, &times, |sample| {
            found.push(bits(sample));
            Ok(())
        })
        .unwrap();
    prop_assert_eq!(&found, &expected);

    let mut timestamps = Vec::new();
    let mut values = Vec::new();
    read_floats([(&block, series)], &times, &mut timestamps, &mut values).unwrap();
    let columns = timestamps.into_iter().zip(values.into_iter().map(f64::to_bits));
    prop_assert!(columns.eq(expected.iter().map(|sample| (sample.0, sample.2))));
    Ok(())
}

/// A comparison of the label `name` with a `text`.
#[derive(Debug)]
struct Condition {
    name: &'static str,
    text: String,
    comparison: Comparison,
}

#[derive(Clone, Copy, Debug)]
enum Comparison {
    Equal,
    /// `Equal`, with more candidates than it needs.
    EqualAmongPrefix,
    NotEqual,
    Less,
    Greater,
}

impl Condition {
    fn passes(&self, value: &str) -> bool {
        let text = self.text.as_str();
        match self.comparison {
            Comparison::Equal | Comparison::EqualAmongPrefix => value == text,
            Comparison::NotEqual => value != text,
            Comparison::Less => value < text,
            Comparison::Greater => value > text,
        }
    }

    fn candidates(&self) -> Vec<Candidate<'_>> {
        let text = self.text.as_bytes();
        match self.comparison {
            Comparison::Equal | Comparison::NotEqual if !text.is_empty() => vec![Candidate::Value(text)],
            Comparison::EqualAmongPrefix if !text.is_empty() => {
                vec![Candidate::Prefix(&text[..1]), Candidate::Value(text)]
            }
            _ => vec![Candidate::Prefix(b"")],
        }
    }
}

fn condition() -> impl Strategy<Value = Condition> {
    use Comparison::*;
    let names = select(vec!["Zone", "job", "none"]);
    let comparisons = select(vec![Equal, EqualAmongPrefix, NotEqual, Less, Greater]);
    (names, 0..100_u8, comparisons).prop_map(|(name, number, comparison)| {
        let text = if number < 90 { number.to_string() } else { String::new() };
        Condition { name, text, comparison }
    })
}

/// Checks the series that each of `queries` selects from a block of `all` series.
fn check_index(all: BTreeSet<Labels>, queries: Vec<Vec<Condition>>) -> Result<(), TestCaseError> {
    let series: Vec<_> = all.iter().map(|labels| (labels.clone(), encoded(&[(0, 0)]))).collect();
    let folder = tempfile::tempdir().unwrap();
    let block = block_of(folder.path(), &series);
    for conditions in queries {
        let tests: Vec<_> =
            conditions.iter().map(|condition| |value: &str| condition.passes(value)).collect();
        let candidates: Vec<_> = conditions.iter().map(Condition::candidates).collect();
        let matchers = (0..conditions.len()).map(|nth| Matcher {
            name: conditions[nth].name,
            test: &tests[nth],
            candidates: &candidates[nth],
        });
        let labels_of = |series| {
            let mut labels = Vec::new();
            block.labels(series, &mut labels).unwrap();
            format!("{:?}", BTreeMap::from_iter(labels))
        };
        let found: Vec<_> =
            block.select(&matchers.collect::<Vec<_>>()).unwrap().into_iter().map(labels_of).collect();
        let passes = |labels: &&Labels| {
            conditions
                .iter()
                .all(|condition| condition.passes(labels.get(condition.name).map_or("", String::as_str)))
        };
        prop_assert_eq!(
            found,
            all.iter().filter(passes).map(|labels| format!("{labels:?}")).collect::<Vec<_>>()
        );
    }
    Ok(())
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn the_xor_decoders_agree_with_their_twin_on_whole_and_damaged_chunks(
        all_samples in vec(floats(), 1..12),
        damage in vec((any::<usize>(), any::<usize>(), any::<u8>()), 20),
    ) {
        check_xor(all_samples, damage)?;
    }

    #[test]
    fn floats_round_trip_with_their_start_times(
        samples in floats(),
        restarts in vec(0..4_i64, 200),
        has_starts: bool,
    ) {
        check_round_trip(samples, restarts, has_starts)?;
    }

    #[test]
    fn the_index_selects_what_a_filter_does(
        all in label_sets(),
        queries in vec(vec(condition(), 0..3), 20),
    ) {
        check_index(all, queries)?;
    }
}

#[test]
fn what_a_block_cannot_hold_is_refused_and_leaves_nothing() {
    let mut chunks = encoded(&[(5, 0)]);
    assert!(matches!(chunks.push_floats(&[5], &[1.0]), Err(Error::Unwritable(_))));
    let folder = tempfile::tempdir().unwrap();
    for labels in [[[("b", "1")], [("a", "1")]], [[("a", "1")], [("a", "1")]], [[("a", "")], [("b", "1")]]] {
        let mut writer = BlockWriter::create(folder.path(), "draft").unwrap();
        writer.add(&chunks).and_then(|()| writer.add(&chunks)).unwrap();
        assert!(matches!(writer.finish(labels, &[]), Err(Error::Unwritable(_))));
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}

proptest! {
    #![proptest_config(config(20))]

    #[test]
    fn a_series_in_many_blocks_is_read_as_each_block_gives_it(
        samples in vec(floats(), 1..45),
        ends in (any::<prop::sample::Index>(), any::<prop::sample::Index>()),
    ) {
        let mut all: Vec<(i64, u64)> = Vec::new();
        let mut blocks = Vec::new();
        for part in &samples {
            let shift = all.last().map_or(0, |last| last.0 + 1) - part[0].0;
            let part: Vec<_> = part.iter().map(|&(time, bits)| (time + shift, bits)).collect();
            let folder = tempfile::tempdir().unwrap();
            blocks.push(block_of(folder.path(), &[(Labels::new(), encoded(&part))]));
            all.extend(part);
        }
        let [first, last] = [ends.0, ends.1].map(|end| end.get(&all).0);
        let times = first.min(last)..=first.max(last);
        let parts = blocks.iter().map(|block| (block, block.select(&[]).unwrap()[0]));
        let mut timestamps = Vec::new();
        let mut values = Vec::new();
        read_floats(parts, &times, &mut timestamps, &mut values).unwrap();
        all.retain(|sample| times.contains(&sample.0));
        let found: Vec<_> = timestamps.into_iter().zip(values.into_iter().map(f64::to_bits)).collect();
        prop_assert_eq!(found, all);
    }
}
