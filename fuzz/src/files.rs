//! The readers of files, and rule files.

use std::path::PathBuf;
use std::sync::{LazyLock, Once};

use tempfile::TempDir;
use windrow::backfill::Backfill;
use windrow::io::{Format, Reader, Writer};
use windrow::{Dialect, ScanRequest, Source};

/// Which reader a target is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Csv,
    Exposition,
    Json,
}

pub(crate) fn path(name: &str) -> PathBuf {
    static FOLDER: LazyLock<TempDir> = LazyLock::new(|| {
        // Coverage is steadier without other threads.
        rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
        tempfile::tempdir().unwrap()
    });
    FOLDER.path().join(name)
}

pub(crate) fn file(content: &[u8]) -> [PathBuf; 1] {
    std::fs::write(path("input"), content).unwrap();
    [path("input")]
}

/// Whatever is read is also written. JSON lines lose nothing, so they must read back.
pub fn text(data: &[u8], kind: Kind) {
    // Those have the target `arrow_file`.
    if [&b"ARROW1"[..], b"PAR1", b"\xff\xff\xff\xff"].iter().any(|magic| data.starts_with(magic)) {
        return;
    }
    let input = file(data);
    let Ok(loaded) = Reader::new().read(input).map_err(|error| error.to_string()) else { return };
    let format = match kind {
        Kind::Csv => Format::Csv,
        Kind::Exposition => Format::OpenMetrics,
        Kind::Json => Format::JsonLines,
    };
    let mut written = Vec::new();
    if Writer::new(format).name("m").write_series(&loaded.series, &mut written).is_ok() && kind == Kind::Json
    {
        assert_eq!(
            Reader::new().read(file(&written)).unwrap().series.sample_count(),
            loaded.series.sample_count()
        );
    }
}

/// An Arrow or Parquet file, read whole and as a dataset.
pub fn arrow(data: &[u8]) {
    // The reader turns the panics of Arrow's and Parquet's decoders into errors, but libFuzzer's hook would
    // abort first. A panic that gets out of the reader still aborts.
    static WITHOUT_HOOK: Once = Once::new();
    WITHOUT_HOOK.call_once(|| drop(std::panic::take_hook()));

    let input = file(data);
    let reader = Reader::new().memory_budget(16 << 20);
    if let Ok(loaded) = reader.read(&input) {
        let _ = Writer::new(Format::Arrow).name("m").write_series(&loaded.series, &mut Vec::new());
    }
    if let Ok(dataset) = reader.spill_above(0).open(&input) {
        let _ = dataset.scan(&ScanRequest::new(&[], 0..=i64::MAX)).map(Iterator::count);
    }
}

pub fn rules(data: &[u8]) {
    let Ok(yaml) = str::from_utf8(data) else { return };
    let input = file(b"m{job=\"a\"} 1 0\nm{job=\"a\"} 2 60\nm{job=\"b\"} 5 400\n# EOF\n");
    for dialect in [Dialect::PromQl, Dialect::MetricsQl] {
        let backfill =
            Backfill::new(dialect).rules("rules", yaml).start_ms(0).end_ms(600_000).chunk_ms(300_000);
        let backfill = backfill.alerts(true).variables([("SITE".to_owned(), "quay".to_owned())]);
        if backfill.explain().map(|found| found.to_string()).map_err(|error| error.to_string()).is_ok() {
            let _ = std::fs::remove_dir_all(path("output"));
            let _ = backfill
                .format(Format::JsonLines)
                .executor(crate::plans::executor())
                .run(&input, path("output"));
        }
    }
}
