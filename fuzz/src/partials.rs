//! What the nodes of a distributed query send each other: partials, and pieces of series.

use std::sync::LazyLock;

use windrow::host::{Piece, TimeShards, join_pieces};
use windrow::{Dialect, Grid, Partial, Plan, SeriesSet, TimeUnit};

use crate::plans::{executor, series, with_checksum};

const UNIT: TimeUnit = TimeUnit::Milliseconds;

/// The magic word and the version, after which a partial holds its plan as text.
const PARTIAL_HEADER_BYTES: usize = 12;

/// A partial that is accepted must merge with itself, finish, and give bytes that are accepted again.
pub fn partial(data: &[u8]) {
    let bytes = with_checksum(data);
    let Ok(partial) = Partial::from_bytes(&bytes) else { return };
    Partial::from_bytes(&partial.to_bytes().unwrap()).unwrap();

    let (plan_json, _) = postcard::take_from_bytes::<&str>(&bytes[PARTIAL_HEADER_BYTES..]).unwrap();
    let plan = Plan::from_json(plan_json).unwrap();
    let _ = executor().finish(&plan, partial.clone());
    if let Ok(merged) = partial.clone().merge(partial) {
        let _ = executor().finish(&plan, merged);
    }
}

/// Between them, these queries send floats, histograms and every kind of pane state.
const SHARDED_QUERIES: [&str; 7] = [
    "quantile_over_time(0.5, m[6m])",
    "sum(rate(m[6m]))",
    "avg_over_time(m[6m])",
    "max(max_over_time(m[6m]))",
    "stddev_over_time(m[6m])",
    "changes(m[6m])",
    "deriv(m[6m])",
];

/// A query over two shards by time, and the pieces that those send.
struct ShardedQuery {
    plan: Plan,
    grid: Grid,
    shards: TimeShards,
    pieces: Vec<Piece>,
}

impl ShardedQuery {
    fn new(query: &str) -> Self {
        let plan = Plan::compile(Dialect::PromQl, [query]).unwrap();
        let grid = Grid::new(0, 360_000, 180_000).unwrap();
        let sets = [series(1), series(180_001)];
        let shards = TimeShards::new(sets.iter().filter_map(SeriesSet::span_ms));
        let mut pieces = Vec::new();
        let mut send = |key: &[u8], content: &[u8]| {
            pieces.push(Piece { key: key.to_vec(), content: content.to_vec() });
            Ok(())
        };
        for set in &sets {
            windrow::Executor::new()
                .sequential()
                .run_shard(&plan, set, grid, (&shards, UNIT), &mut send)
                .unwrap();
        }
        assert!(!pieces.is_empty(), "{query}");
        pieces.sort_by(|a, b| a.key.cmp(&b.key));
        Self { plan, grid, shards, pieces }
    }
}

/// The first byte picks a query. The rest spell changes to its real pieces, since bytes from nothing would
/// seldom get past the key.
pub fn pieces(data: &[u8]) {
    static QUERIES: LazyLock<[ShardedQuery; 7]> = LazyLock::new(|| SHARDED_QUERIES.map(ShardedQuery::new));
    let Some((&choice, changes)) = data.split_first() else { return };
    let query = &QUERIES[usize::from(choice) % QUERIES.len()];
    let mut pieces = query.pieces.clone();
    for change in changes.as_chunks().0.iter().take(16) {
        damage(&mut pieces, change);
    }

    let edges = executor().run_edges(
        &query.plan,
        &mut pieces.iter().cloned().map(Ok),
        query.grid,
        (&query.shards, UNIT),
    );
    if let Ok(partial) = edges {
        let _ = executor().finish_shards(&query.plan, partial);
    }
    for set in join_pieces(pieces.into_iter().map(Ok), UNIT).map_while(Result::ok) {
        let _ = executor().run(&query.plan, &set, query.grid);
    }
}

fn damage(pieces: &mut Vec<Piece>, change: &[u8; 12]) {
    let [which, action, low, high, word @ ..] = *change;
    let which = usize::from(which) % pieces.len();
    let Piece { key, content } = &mut pieces[which];
    let bytes = if action >= 0xf0 { key } else { content };
    let position = usize::from(u16::from_le_bytes([low, high])) % (bytes.len() + 1);
    let mut replace = |len: usize, new: &[u8]| {
        bytes.splice(position..bytes.len().min(position + len), new.iter().copied());
    };
    match action % 6 {
        0 => replace(1, &word[..1]),
        1 => replace(word.len(), &word),
        2 => replace(0, &word),
        3 => replace(usize::from(word[0]), &[]),
        4 => bytes.truncate(position),
        _ => pieces.insert(which, pieces[which].clone()),
    }
}
