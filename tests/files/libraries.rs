//! The files of `make_fixtures.py`.

use windrow::io::Reader;

use crate::support::*;

#[test]
fn files_of_pyarrow_polars_duckdb_and_pandas_hold_the_same_series() {
    let expected = [
        r#"requests{code="200", job="api"} 1.5@0 2@15.25 4.25@30.5"#,
        r#"requests{code="500", job="web, eu"} 0@0 0.1@15.25 -7@30.5"#,
    ];
    let paths: Vec<_> = fixtures().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(paths.len(), 23);
    for path in paths {
        let loaded = Reader::new().read([&path]).unwrap();
        assert_eq!(listing(&loaded.series), expected, "{path:?}");
        assert_eq!(loaded.notes, [""; 0], "{path:?}");
    }
}
