//! Damaged files are read or refused, and nothing worse.

use std::fs;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use windrow::io::Reader;
use windrow::{Dialect, Error, Plan};

use crate::support::*;

fn samples() -> Vec<Vec<u8>> {
    let mut paths: Vec<_> = fixtures().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let texts = [
        "# TYPE up gauge\nup{a=\"é\\n\"} 1 1706702400.5 # {b=\"c\"} 1\n# EOF\n",
        "{__name__=\"up\"} NaN 1706702400000\n",
        r#"{"data":{"result":[{"metric":{"a":"b"},"values":[[1706702400.5,"1"]]}]}}"#,
        "sep=;\nTitle\n time ; \"é\" \n31 Jan 2024 1:00 pm +01:00; \"1.234,5\"\n",
    ];
    paths.iter().filter_map(|path| fs::read(path).ok()).chain(texts.map(Vec::from)).collect()
}

proptest! {
    #![proptest_config(config(1_500))]

    #[test]
    fn changed_bytes_never_panic(
        mut file in select(samples()),
        changes in prop::collection::vec(any::<(Index, u8)>(), 1..4),
    ) {
        for (at, byte) in changes {
            *at.get_mut(&mut file) = byte;
        }
        let plan = Plan::compile(Dialect::PromQl, [r#"requests{job="api"}"#]).unwrap();
        let outcome = read_with(&Reader::new().needed_by(&plan), file);
        prop_assert!(matches!(outcome, Ok(_) | Err(Error::Input { .. })), "{:?}", outcome);
    }
}

#[test]
fn binary_files_that_are_cut_short_are_refused() {
    for name in ["pyarrow.parquet", "polars.arrow", "pyarrow.arrows"] {
        let file = fs::read(fixtures().join(name)).unwrap();
        for len in [7, 100, file.len() - 20] {
            assert_refused(&file[..len], &["cut short"]);
        }
    }
    let stream = fs::read(fixtures().join("pyarrow.arrows")).unwrap();
    assert_noted(&stream[..stream.len() - 8], &["no end marker"]);
}
