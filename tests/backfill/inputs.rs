//! Input that is read in pieces is the input that is read whole.

use std::io::Write;

use windrow::io::Format;
use windrow::{Duplicates, Executor};

use crate::support::*;

#[test]
fn every_format_gives_the_same_output_in_small_pieces() {
    let data: Data = (0..12).map(|job| minutely(&format!("m,job=é{job}"), job..300)).collect();
    let (site, job) =
        (Site::new(&data), backfill(&group(&[("x", "sum(increase(m[5m]))")]), 0, 299).chunk_ms(HOUR));
    let (_, expected) = site.run(&job, "expected");
    assert_eq!(by_minute(&expected, "x").last(), Some(&(299, Some(60.0))));
    let frugal = job.executor(Executor::new().memory_budget(60_000));
    for &format in Format::ALL.iter().filter(|&&format| format != Format::Table) {
        site.save("input", &data, format);
        assert_eq!(site.run(&frugal, format.name()).1, expected, "{format}");

        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(&std::fs::read(site.path("input")).unwrap()).unwrap();
        std::fs::write(site.path("input"), packed.finish().unwrap()).unwrap();
        assert_eq!(site.run(&frugal, &format!("{format}.gz")).1, expected, "{format}");
    }
}

#[test]
fn pieces_keep_their_order_and_their_finest_unit() {
    let site = Site::new(&Data::new());
    let padding: String = (0..2_000).map(|second| format!("other 1 {}\n", EPOCH / SECOND + second)).collect();
    let text = format!("m 1 1700006400\n{padding}m 2 1700006400\nm 3 1700006460.000001\n{padding}# EOF\n");
    std::fs::write(site.path("input"), text).unwrap();
    for (duplicates, value) in [(Duplicates::First, 1.0), (Duplicates::Last, 2.0)] {
        let executor = Executor::new().memory_budget(60_000).duplicates(duplicates);
        let (_, found) =
            site.run(&backfill(&group(&[("x", "m")]), 0, 2).executor(executor), &format!("{duplicates:?}"));
        assert_eq!(by_minute(&found, "x"), [(0, Some(value)), (1, Some(value)), (2, Some(3.0))]);
    }
}
