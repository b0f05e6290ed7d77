//! Input that is read in batches is the input that is read whole.

use std::io::Write;

use windrow::io::{DateOrder, DecimalMark, EpochUnit, Format, Reader};
use windrow::{Duplicates, ErrorKind, Executor, Setting};

use crate::support::*;

#[test]
fn every_format_gives_the_same_output_in_small_batches() {
    let data: Data = (0..12).map(|job| minutely(&format!("m,job=é{job}"), job..300)).collect();
    let site = Site::new(&data);
    let job = backfill(&group(&[("x", "sum(increase(m[5m]))")]), 0, 299).chunk_ms(HOUR);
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
fn batches_keep_their_order_and_their_finest_unit() {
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

#[test]
fn csv_is_cut_only_between_rows() {
    let disks = ["5\" disk", "\"two\nlines\"", " \"a \"\"b\"\"\n\"", "plain"];
    let rows =
        (0..2_000).map(|nth| format!("{},3\" bay,{},1\n", EPOCH / SECOND + nth, disks[nth as usize % 7 % 4]));
    let site = Site::new(&Data::new());
    std::fs::write(site.path("input"), format!("time,1\" bay,disk,m\n{}", rows.collect::<String>())).unwrap();
    let job = backfill(&group(&[("x", "sum(count_over_time(m[1h]))"), ("y", "count(m)")]), 34, 34);
    let (_, found) = site.run(&job.executor(Executor::new().memory_budget(200_000)), "out");
    assert_eq!([by_minute(&found, "x"), by_minute(&found, "y")], [[(34, Some(2_000.0))], [(34, Some(4.0))]]);
}

#[test]
fn small_row_groups_are_joined_in_their_order() {
    let site = Site::new(&Data::new());
    let group_of = |value: i64| {
        let times = (0..40).map(|nth| EPOCH + (value / 2 + nth) * MINUTE);
        let columns: [(_, arrow_array::ArrayRef); 2] = [
            ("time", std::sync::Arc::new(arrow_array::Int64Array::from_iter_values(times))),
            ("m", std::sync::Arc::new(arrow_array::Float64Array::from(vec![value as f64; 40]))),
        ];
        arrow_array::RecordBatch::try_from_iter(columns).unwrap()
    };
    let file = std::fs::File::create(site.path("input")).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(file, group_of(0).schema(), None).unwrap();
    for value in 0..100 {
        writer.write(&group_of(value)).unwrap();
        writer.flush().unwrap();
    }
    writer.close().unwrap();
    for bytes in [100_000, 100_000_000] {
        let executor = Executor::new().memory_budget(bytes).duplicates(Duplicates::Last);
        let (_, found) =
            site.run(&backfill(&group(&[("x", "m")]), 0, 49).executor(executor), &bytes.to_string());
        assert!(
            by_minute(&found, "x")
                .into_iter()
                .eq((0..50).map(|minute| (minute, Some((2 * minute + 1) as f64))))
        );
    }
}

#[test]
fn the_tables_of_one_file_keep_their_order() {
    let table = |columns: &str, value: i64| {
        let rows =
            (0..400).map(|second| format!(",_result,0,{},{value},m{columns}\n", EPOCH / SECOND + second));
        rows.collect::<String>()
    };
    let header = ",result,table,_time,_value,_field";
    let text = format!("{header}\n{}\n{header},host\n{}", table("", 1), table(",", 2));
    let site = Site::new(&Data::new());
    std::fs::write(site.path("input"), text).unwrap();
    for bytes in [60_000, 100_000_000] {
        let executor = Executor::new().memory_budget(bytes).duplicates(Duplicates::Last);
        let job = backfill(&group(&[("x", "min_over_time(m[10m])")]), 7, 7).executor(executor);
        assert_eq!(by_minute(&site.run(&job, &bytes.to_string()).1, "x"), [(7, Some(2.0))]);
    }
}

#[test]
fn the_manifest_spells_checksums_and_the_readers_settings_as_version_1_does() {
    let site = Site::new(&Data::new());
    let content = "t,v,n,a,b,c\n1700006400,1,m,x,y,z\n";
    std::fs::create_dir(site.path("job=api")).unwrap();
    std::fs::write(site.path("job=api/0.csv"), content).unwrap();
    let reader = Reader::new()
        .keep_nan(true)
        .time_column("t")
        .value_column("v")
        .name_column("n")
        .label_column("a")
        .label_column("b")
        .ignore_column("c")
        .epoch_unit(EpochUnit::Seconds)
        .date_order(DateOrder::DayFirst)
        .decimal_mark(DecimalMark::Point)
        .time_zone("+02:00")
        .unwrap();
    let job = backfill(&group(&[("x", "m")]), 0, 0);
    job.clone().reader(reader).run([site.path("job=api")], site.path("out")).unwrap();

    let manifest = std::fs::read_to_string(site.path("out/_manifest")).unwrap();
    let header: serde_json::Value = manifest.lines().next().unwrap().parse().unwrap();
    let checksum = crc32fast::hash(format!("job=api/{content}").as_bytes());
    assert_eq!(header["input"], serde_json::json!([format!("{}:{checksum:08x}", content.len())]));
    for (name, value) in [
        ("keep-nan", "true"),
        ("time-column", "t"),
        ("value-column", "v"),
        ("name-column", "n"),
        ("label-column", "a\nb"),
        ("ignore-column", "c"),
        ("time-unit", "s"),
        ("date-order", "dmy"),
        ("decimal", "point"),
        ("time-zone", "+02:00"),
    ] {
        assert_eq!(header["settings"][name], value, "{name}");
    }
    let with_other_settings = job.run([site.path("job=api")], site.path("out"));
    assert_eq!(with_other_settings.unwrap_err().kind(), ErrorKind::StoredState);
    // The reader passes over the manifest without a word.
    assert_eq!(Reader::new().read([site.path("out")]).unwrap().notes, [""; 0]);
}

#[test]
fn notes_about_the_input_name_a_setting_and_the_command_its_flag() {
    let site = Site::new(&Data::new());
    std::fs::write(site.path("input"), format!("{{__name__=\"m\"}} NaN {EPOCH}\n")).unwrap();
    let rules = group(&[("x", "m")]);
    let (sender, messages) = std::sync::mpsc::channel();
    let job = backfill(&rules, 0, 0).on_message(move |message| sender.send(message.clone()).unwrap());
    let summary = site.try_run(&job, "out").unwrap();
    assert!(messages.try_iter().any(|message| message.settings().eq([Setting::KeepNan])));
    assert!(summary.notes.iter().any(|note| note.ends_with("`Reader::keep_nan` keeps them")));
    let (_, printed) = finish(site.command(&rules, "-o command"));
    assert!(printed.contains("; --keep-nan keeps them"), "{printed}");
}
