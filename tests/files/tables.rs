//! Arrow's types and shapes, and what is skipped of Parquet.

use std::sync::Arc;

use arrow_array::types::{Float64Type, Int8Type, Int64Type};
use arrow_array::*;
use parquet::arrow::ArrowWriter;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use proptest::prelude::*;
use proptest::sample::select;
use windrow::io::Reader;
use windrow::{Dialect, Plan, Setting};

use crate::support::*;

const NOON_S: i64 = NOON_MS / 1_000;

fn array(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

fn ipc<const N: usize>(columns: [(&str, ArrayRef); N]) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = arrow_ipc::writer::FileWriter::try_new(Vec::new(), batch.schema_ref()).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

/// In row groups of two rows.
fn parquet<const N: usize>(columns: [(&str, ArrayRef); N]) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(2)).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn seconds(after_noon: &[i64]) -> ArrayRef {
    array(TimestampMillisecondArray::from_iter_values(
        after_noon.iter().map(|seconds| NOON_MS + seconds * 1_000),
    ))
}

fn floats(values: &[f64]) -> ArrayRef {
    array(Float64Array::from(values.to_vec()))
}

#[test]
fn types_of_times() {
    for (times, expected) in [
        (array(TimestampSecondArray::from(vec![NOON_S]).with_timezone("+05:30")), "up 1@0"),
        (array(TimestampNanosecondArray::from(vec![NOON_MS * 1_000_000 + 1])), "up 1@0.000000001"),
        (array(Date32Array::from(vec![19_753])), "up 1@-43200"),
        (array(Int32Array::from(vec![NOON_S as i32])), "up 1@0"),
        (array(Int64Array::from(vec![NOON_MS * 1_000])), "up 1@0"),
        (array(UInt64Array::from(vec![NOON_MS as u64])), "up 1@0"),
        (array(Float64Array::from(vec![NOON_S as f64 + 0.667])), "up 1@0.667"),
        (array(StringArray::from(vec!["31.01.2024 12:00"])), "up 1@0"),
    ] {
        let columns = [("Time", times), ("up", floats(&[1.0]))];
        assert_eq!(series(ipc(columns.clone())), [expected], "{columns:?}");
        assert_eq!(series(parquet(columns.clone())), [expected], "{columns:?}");
    }
    let naive = ipc([("when", seconds(&[3_600])), ("up", floats(&[1.0]))]);
    assert_eq!(series_with(Reader::new().time_zone("+01:00").unwrap(), naive), ["up 1@0"]);
}

#[test]
fn types_of_values_and_labels() {
    let columns = [
        ("time", seconds(&[0, 15, 30])),
        ("a", array(UInt8Array::from(vec![Some(1), None, Some(3)]))),
        ("b", array(Float32Array::from(vec![None, Some(0.5), None]))),
        (
            "c",
            array(Decimal128Array::from(vec![Some(-1), None, None]).with_precision_and_scale(9, 1).unwrap()),
        ),
        ("job", array(StringViewArray::from(vec![Some("x"), None, Some("x")]))),
        ("on", array(BooleanArray::from(vec![true; 3]))),
        ("zone", array(DictionaryArray::<Int8Type>::from_iter([None, Some("z"), None]))),
    ];
    let expected = [
        r#"a{job="x", on="true"} 1@0 3@30"#,
        r#"b{on="true", zone="z"} 0.5@15"#,
        r#"c{job="x", on="true"} -0.1@0"#,
    ];
    assert_eq!(series(ipc(columns.clone())), expected);
    assert_eq!(series(parquet(columns)), expected);
    let buckets = ipc([
        ("time", seconds(&[0, 0])),
        ("le", floats(&[0.1, f64::INFINITY])),
        ("value", floats(&[1.0, 2.0])),
    ]);
    assert_eq!(series(buckets), [r#"value{le="+Inf"} 2@0"#, r#"value{le="0.1"} 1@0"#]);
}

#[test]
fn the_decimal_mark_is_only_for_text() {
    let decimals = array(Decimal128Array::from(vec![1_234]).with_precision_and_scale(9, 3).unwrap());
    let reader = Reader::new().decimal_mark(windrow::io::DecimalMark::Comma);
    assert_eq!(series_with(reader, ipc([("time", seconds(&[0])), ("up", decimals)])), ["up 1.234@0"]);
}

#[test]
fn a_name_in_a_map_is_not_skipped_for_its_header() {
    let reader = Reader::new().needed_by(&Plan::compile(Dialect::PromQl, ["up"]).unwrap());
    let labels =
        array(StructArray::try_from(vec![("__name__", array(StringArray::from(vec!["up"])))]).unwrap());
    let table = parquet([("labels", labels), ("time", seconds(&[0])), ("value", floats(&[1.0]))]);
    assert_eq!(series_with(reader, table), ["up 1@0"]);
}

#[test]
fn lists_may_have_gaps_but_not_different_lengths() {
    let table = |values: Vec<Option<Vec<Option<f64>>>>| {
        let times = vec![Some([NOON_MS + 1_000, NOON_MS].map(Some)); 2];
        ipc([
            ("job", array(StringArray::from(vec!["a", "b"]))),
            ("timestamps", array(ListArray::from_iter_primitive::<Int64Type, _, _>(times))),
            ("up", array(LargeListArray::from_iter_primitive::<Float64Type, _, _>(values))),
        ])
    };
    assert_eq!(series(table(vec![None, Some(vec![Some(1.0), None])])), [r#"up{job="b"} 1@1"#]);
    assert_refused(table(vec![None, Some(vec![Some(1.0)])]), &["row 2", "1 values for 2 times"]);
}

#[test]
fn refusals_name_the_row_and_the_column() {
    let times = array(StringArray::from(vec!["2024-01-31", "2024-01-31", "2024-01-31", "soon"]));
    assert_refused(
        parquet([("time", times), ("up", floats(&[1.0; 4]))]),
        &["row 4", "column \"time\"", "\"soon\""],
    );
    let histogram = array(StructArray::try_from(vec![("sum", floats(&[1.5]))]).unwrap());
    let table = ipc([("time", seconds(&[0])), ("value", floats(&[1.0])), ("histogram", histogram)]);
    assert_refused_with_hint(&table, &["column \"histogram\""], Setting::IgnoreColumn);
    assert_eq!(series_with(Reader::new().ignore_column("histogram"), table), ["value 1@0"]);
}

#[test]
fn sorted_samples_stay_in_the_file() {
    let jobs = StringArray::from_iter_values((0..10_000).map(|row| if row < 5_000 { "a" } else { "b" }));
    let file = ipc([
        ("job", array(jobs)),
        ("time", seconds(&Vec::from_iter(0..10_000))),
        ("up", floats(&[1.0; 10_000])),
    ]);
    let set = read_with(&Reader::new(), file).unwrap().series;
    let [a, b] = [0, 1].map(|series| set.runs(series).next().unwrap().values().as_ptr_range());
    assert_eq!(a.end, b.start, "copies of two series this long would be allocated apart");
}

fn three_groups() -> Vec<u8> {
    parquet([
        ("job", array(StringArray::from(vec![Some("a"), Some("a"), Some("b"), Some("b"), None, Some("c")]))),
        ("time", seconds(&[0, 1, 1_000, 1_001, 2_000, 2_001])),
        ("up", floats(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])),
        ("load", floats(&[0.0; 6])),
    ])
}

#[test]
fn parquet_skips_what_is_not_needed_and_keeps_its_span() {
    let needed_by = |query| Reader::new().needed_by(&Plan::compile(Dialect::PromQl, [query]).unwrap());
    for (reader, expected) in [
        (needed_by(r#"up{job="b"}"#), &[r#"up{job="b"} 3@1000 4@1001"#][..]),
        (needed_by(r#"up{job!~"a|b|c"}"#), &["up 5@2000", r#"up{job="c"} 6@2001"#]),
        (needed_by("up").needed_times_ms(0..=NOON_MS), &[r#"up{job="a"} 1@0 2@1"#]),
        (needed_by("down"), &[]),
    ] {
        let loaded = read_with(&reader, three_groups()).unwrap();
        assert_eq!(listing(&loaded.series), expected);
        assert_eq!((loaded.is_partial, loaded.span_ms), (true, Some(NOON_MS..=NOON_MS + 2_001_000)));
    }
}

#[test]
fn skipping_changes_no_answer_and_no_note() {
    let folder = tempfile::tempdir().unwrap();
    let [pruned, whole] =
        ["pruned", "whole"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    std::fs::write(&pruned, three_groups()).unwrap();
    windrow::io::write_file(&whole, |out| {
        windrow::io::Writer::new(windrow::io::Format::Csv)
            .write_series(&Reader::new().read([&pruned])?.series, out)
    })
    .unwrap();
    let at = (NOON_S + 1_001).to_string();
    for arguments in [
        &[r#"up{job="b"}"#][..],
        &["up offset 1000s or up offset -1000s", "--time", &at],
        &["max_over_time(up[20m:1m])", "--start", &at, "--end", &at],
        &["rate(up[1s])", "--time", &at, "--dialect", "metricsql"],
        &["upp"],
        &["up", "--time", "2030-01-01"],
    ] {
        let [pruned, whole] =
            [&pruned, &whole].map(|path| windrow(&[&["query"], arguments, &[path]].concat(), ""));
        assert_eq!((pruned.status, pruned.out, pruned.err), (Some(0), whole.out, whole.err), "{arguments:?}");
    }
}

fn check_statistics(jobs: &[Option<&str>], prefix: usize, group_rows: usize) -> Result<(), TestCaseError> {
    let rows = jobs.len();
    let jobs: StringArray = jobs.iter().map(|job| job.map(|job| "x".repeat(prefix) + job)).collect();
    let batch = RecordBatch::try_from_iter([
        ("job", Arc::new(jobs) as ArrayRef),
        ("time", Arc::new(Int64Array::from_iter_values((NOON_MS..).take(rows)))),
        ("m", Arc::new(Float64Array::from(vec![1.0; rows]))),
    ])
    .unwrap();
    let [with, without] = [EnabledStatistics::Chunk, EnabledStatistics::None].map(|statistics| {
        let properties = WriterProperties::builder()
            .set_max_row_group_row_count(Some(group_rows))
            .set_statistics_enabled(statistics);
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
        writer.write(&batch).unwrap();
        series(writer.into_inner().unwrap())
    });
    prop_assert_eq!(with, without);
    Ok(())
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn labels_that_statistics_give_are_those_that_decoding_gives(
        jobs in prop::collection::vec(
            select(&[Some("a"), Some("a"), Some("a"), Some("é"), Some(""), None][..]),
            1..20,
        ),
        (prefix, group_rows) in (select(&[0, 200][..]), 1..5_usize),
    ) {
        check_statistics(&jobs, prefix, group_rows)?;
    }
}

#[test]
fn dictionaries_and_runs_may_encode_any_column() {
    use arrow_array::types::{Int16Type, Int32Type};
    let dictionary = |values| array(DictionaryArray::<Int8Type>::new(Int8Array::from(vec![0, 1, 1]), values));
    let runs = |values: ArrayRef| array(RunArray::<Int32Type>::try_new(&vec![1, 3].into(), &values).unwrap());
    let sliced_runs = |values: ArrayRef| {
        array(RunArray::<Int16Type>::try_new(&vec![3, 9].into(), &values).unwrap().slice(2, 3))
    };
    let encodings: [&dyn Fn(ArrayRef) -> ArrayRef; 3] = [&dictionary, &runs, &sliced_runs];
    let times = [
        array(TimestampSecondArray::from(vec![NOON_S, NOON_S + 15])),
        array(Int64Array::from(vec![NOON_MS, NOON_MS + 15_000])),
        array(StringArray::from(vec!["2024-01-31T12:00:00Z", "2024-01-31T12:00:15Z"])),
    ];
    for encoded in encodings {
        for time in &times {
            let content = ipc([
                ("time", encoded(time.clone())),
                ("site", encoded(array(StringArray::from(vec!["a", "b"])))),
                ("row", array(StringArray::from(vec!["x", "x", "y"]))),
                ("heat", encoded(array(Float64Array::from(vec![1.5, windrow::kernels::STALE_MARKER])))),
            ]);
            let want = [
                r#"heat{row="x", site="a"} 1.5@0"#,
                r#"heat{row="x", site="b"} stale@15"#,
                r#"heat{row="y", site="b"} stale@15"#,
            ];
            assert_eq!(series(content), want);
        }
    }
}

#[test]
fn a_page_that_does_not_match_its_checksum_is_refused() {
    let sound = std::fs::read(fixtures().with_file_name("checksums.parquet")).unwrap();
    assert_eq!(series(&sound), ["value 1.5@0 2.5@15"]);
    for bytes in [1.5_f64.to_le_bytes(), 2.5_f64.to_le_bytes(), NOON_MS.to_le_bytes()] {
        let mut changed = sound.clone();
        changed[sound.windows(8).position(|found| found == bytes).unwrap() + 1] ^= 1;
        assert_refused(changed, &["damaged", "CRC"]);
    }
}

#[test]
fn another_byte_order_is_refused() {
    use arrow_ipc::{Endianness, Message, MessageArgs, MessageHeader, MetadataVersion, Schema, SchemaArgs};
    // No Arrow library writes another order than its machine's, so this builds the schema by hand.
    let mut builder = flatbuffers::FlatBufferBuilder::new();
    let endianness = if cfg!(target_endian = "little") { Endianness::Big } else { Endianness::Little };
    let header =
        Some(Schema::create(&mut builder, &SchemaArgs { endianness, ..Default::default() }).as_union_value());
    let message = MessageArgs {
        version: MetadataVersion::V5,
        header_type: MessageHeader::Schema,
        header,
        ..Default::default()
    };
    let message = Message::create(&mut builder, &message);
    builder.finish(message, None);
    let message = builder.finished_data();
    assert_refused([&[0xff; 4], &(message.len() as u32).to_le_bytes(), message].concat(), &["byte order"]);
}
