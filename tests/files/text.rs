//! Tables as people save them.

use windrow::Setting;
use windrow::io::{DateOrder, DecimalMark, EpochUnit, Reader};

use crate::support::*;

const CLEAN: &str = "time,job,value\n2024-01-31 12:00:00,api,1.5\n2024-01-31 12:00:15,api,1234.25\n";

#[track_caller]
fn assert_as_clean(content: impl AsRef<[u8]>) {
    assert_eq!(series(content), [r#"value{job="api"} 1.5@0 1234.25@15"#]);
}

#[test]
fn byte_order_mark() {
    assert_as_clean(format!("\u{feff}{CLEAN}"));
}

#[test]
fn utf_16() {
    for text in [&format!("\u{feff}{CLEAN}"), CLEAN] {
        assert_as_clean(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        assert_as_clean(text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    }
}

#[test]
fn other_encodings_are_refused() {
    assert_refused(b"time,job,value\n1706702400,caf\xe9,1\n", &["line 2", "not UTF-8"]);
}

#[test]
fn line_ends() {
    assert_as_clean(CLEAN.replace('\n', "\r\n"));
    assert_as_clean(CLEAN.replace('\n', "\r"));
    assert_as_clean(CLEAN.trim_end());
    assert_refused(
        format!("{CLEAN}\nsoon,api,1\n").replace('\n', "\r\n"),
        &["line 5", "\"soon\" is not a time"],
    );
}

#[test]
fn separators_and_decimal_commas() {
    assert_as_clean(CLEAN.replace(',', "\t"));
    assert_as_clean(CLEAN.replace(',', ";"));
    assert_as_clean(CLEAN.replace(',', ";").replace('.', ","));
    assert_as_clean(CLEAN.replace(',', ";").replace('.', ",").replace("1234", "1.234"));
    assert_as_clean(CLEAN.replace('\n', ",\n"));
}

#[test]
fn sep_line() {
    assert_as_clean(format!("sep=~\n{}", CLEAN.replace(',', "~")));
}

#[test]
fn title_above_the_header() {
    let titled = format!("Load of the 19\" rack, 2024\nDate,2024-02-01\nTime,by hand\n\n{CLEAN}");
    assert_as_clean(&titled);
    assert_noted(&titled, &["line 5 as the header"]);
}

#[test]
fn blank_rows_and_repeated_headers() {
    assert_as_clean(CLEAN.replace('\n', "\n\n,,\n  \n# a comment\n"));
    assert_as_clean(CLEAN.replace("1.5\n", "1.5\n\u{feff}time,job,value\n"));
}

#[test]
fn padded_and_quoted_cells() {
    assert_as_clean(CLEAN.replace(',', " ,\t ").replace('\n', " \n "));
    assert_as_clean(
        format!("\"{}", CLEAN.replace(',', "\", \"").replace('\n', "\"\n\"")).trim_end_matches('"'),
    );
    assert_eq!(series("time, job, up\n1706702400, \" a, \"\"b\"\"\" , 1\n"), [r#"up{job=" a, \"b\""} 1@0"#]);
}

#[test]
fn empty_cells_are_no_sample() {
    assert_as_clean(format!("{CLEAN}2024-01-31 12:00:30,api,\n2024-01-31 12:00:45,web,N/A\n"));
    assert_noted(format!("{CLEAN},api,3\n"), &["skipped 1 rows that have no time"]);
    assert_eq!(series("time,job,up\n1706702400,,NaN\n"), ["up NaN@0"]);
}

#[test]
fn broken_rows_are_refused() {
    assert_refused(format!("{CLEAN}2024-01-31 12:00:30,api\n"), &["line 4", "2 cells"]);
    assert_refused(format!("{CLEAN}2024-01-31 12:00:30,api,1,5\n"), &["line 4", "4 cells"]);
    assert_refused(format!("{CLEAN}Total,,1235.75\n"), &["line 4", "not a time"]);
    assert_refused("time,up,job\n1706702400,1,\"a\n1706702415,1,b\n", &["line 2", "quote"]);
    assert_refused("time,a,a\n1706702400,1,2\n", &["two columns"]);
    assert_refused_with_hint("when,up\nnoon,1\n", &[], Setting::TimeColumn);
}

#[test]
fn spellings_of_times() {
    for time in [
        "2024-01-31T12:00:00Z",
        "2024-01-31 13:00:00+01",
        "2024-01-31T17:30:00+0530",
        "2024-01-31 07:00:00 -0500 EST",
        "2024-01-31T13:00[Europe/Berlin]",
        "2024-01-31 12:00:00 UTC",
        "2024/01/31 12:00",
        "31.01.2024 12:00:00,000",
        "1/31/2024 12:00:00 PM",
        "31 Jan 2024 12:00",
        "January 31, 2024, 12:00 pm",
        "Wed, 31 Jan 2024 12:00:00 GMT",
        "1706702400",
        "1706702400,0",
        "1,706,702,400,000",
        "1706702400000000",
        "1706702400000000000",
        "1.706702400e9",
    ] {
        assert_eq!(series(format!("time;up\n{time};1\n")), ["up 1@0"], "{time}");
    }
    assert_eq!(series("date,up\n2024-01-31,1\n1/31/2024 12:00 AM,2\n"), ["up 1@-43200 2@-43200"]);
    assert_eq!(series("t,up\n1706702400,1\n1706702400.000000001,2\n"), ["up 1@0 2@0.000000001"]);
}

#[test]
fn ambiguous_times_are_refused() {
    for (time, reason) in [
        ("45322.5", "spreadsheet"),
        ("20240131", "date without separators"),
        ("20240131120000", "not a likely time"),
        ("1.7067E+12", "lost digits"),
        ("31/01/24 12:00", "four digits"),
        ("2024-02-30", "no day 30"),
        ("2024-01-31 12:00 CST", "not a time"),
        ("1706702400000,1\n1706702400", "does not count ms"),
    ] {
        assert_refused(format!("time,up\n{time},1\n"), &["column \"time\"", reason]);
    }
    assert_refused_with_hint("time,up\n20240131120000,1\n", &["column \"time\""], Setting::EpochUnit);
}

#[test]
fn small_numbers_are_seconds_unless_something_says_otherwise() {
    let in_ms = series("time_ms,up\n15000,1\n");
    assert_eq!(series("time,up\n15,1\n"), in_ms);
    assert_noted_with_hint("time,up\n15,1\n", &["1970-01-01T00:00:15Z"], Setting::EpochUnit);
    assert_eq!(
        series_with(Reader::new().epoch_unit(EpochUnit::Microseconds), "time,up\n15000000,1\n"),
        in_ms
    );
}

#[test]
fn a_date_is_day_first_only_if_something_says_so() {
    let table = "time,up\n01/02/2024 12:00,1\n";
    assert_refused_with_hint(
        table,
        &["line 2", "\"01/02/2024 12:00\"", "day-first or month-first"],
        Setting::DateOrder,
    );
    assert_eq!(series_with(Reader::new().date_order(DateOrder::DayFirst), table), ["up 1@86400"]);
    assert_eq!(series_with(Reader::new().date_order(DateOrder::MonthFirst), table), ["up 1@-2505600"]);
    assert_eq!(series(format!("{table}31/01/2024 12:00,2\n")), ["up 2@0 1@86400"]);
    assert_refused(format!("{table}31/01/2024,2\n01/31/2024,3\n"), &["line 4", "month 31"]);
}

#[test]
fn a_zone_applies_only_to_times_without_one() {
    let berlin = || Reader::new().time_zone("Europe/Berlin").unwrap();
    assert_eq!(
        series_with(berlin(), "time,up\n2024-01-31 13:00,1\n2024-01-31 13:00Z,2\n"),
        ["up 1@0 2@3600"]
    );
    assert_eq!(
        series_with(Reader::new().time_zone("-02:00").unwrap(), "time,up\n2024-01-31 10:00,1\n"),
        ["up 1@0"]
    );
    let repeated = read_with(&berlin(), "time,up\n2024-10-27 02:30,1\n").unwrap_err();
    assert_has(&repeated.to_string(), &["line 2", "twice"]);
    assert!(Reader::new().time_zone("Mars/Olympus").is_err());
}

#[test]
fn spellings_of_numbers() {
    for (cell, value) in [
        ("1,234.5", "1234.5"),
        ("1 234,5", "1234.5"),
        ("1\u{a0}234,567", "1234.567"),
        ("1'234'567", "1234567"),
        ("1.234.567", "1234567"),
        ("−2", "-2"),
        ("(2.5)", "-2.5"),
        ("+1,5E+3", "1500"),
        ("0,125", "0.125"),
        ("+Inf", "inf"),
        ("TRUE", "1"),
    ] {
        assert_eq!(
            series(format!("time\tvalue\n1706702400\t{cell}\n")),
            [format!("value {value}@0")],
            "{cell}"
        );
    }
}

#[test]
fn a_mark_before_three_digits_needs_proof() {
    let table = "time,up\n1706702400,\"1,234\"\n";
    assert_refused_with_hint(table, &["line 2", "\"1,234\""], Setting::DecimalMark);
    assert_refused_with_hint("time;up\n1706702400;1.234\n", &[], Setting::DecimalMark);
    assert_eq!(series_with(Reader::new().decimal_mark(DecimalMark::Comma), table), ["up 1.234@0"]);
    assert_eq!(series(format!("{table}1706702401,0.5\n")), ["up 1234@0 0.5@1"]);
    assert_eq!(series("time;up\n1706702400;1.234\n1706702401;0,5\n"), ["up 1234@0 0.5@1"]);
    assert_refused("time;up\n1706702400;0,5\n1706702401;0.5\n", &["line 3", "decimal comma"]);
}

#[test]
fn a_bad_cell_does_not_turn_values_into_labels() {
    assert_refused(
        "time,a,b\n1706702400,1,#DIV/0!\n1706702415,1,2\n",
        &["line 2", "column \"b\"", "not a number"],
    );
    assert_refused("time,a,b\n1706702400,1,12.5 MiB\n", &["column \"b\"", "has a unit"]);
}

#[test]
fn numeric_columns_beside_the_value_are_labels_as_written() {
    assert_eq!(series("Metric Name,LE,Timestamp,Value\nh,0.50,1706702400,3\n"), [r#"h{LE="0.50"} 3@0"#]);
    let table = "at,cpu,busy,id\n1706702400,00,3,7\n";
    let reader = || Reader::new().time_column("AT").ignore_column("id");
    assert_eq!(series_with(reader().value_column("busy"), table), [r#"busy{cpu="00"} 3@0"#]);
    assert_eq!(series_with(reader().label_column("cpu"), table), [r#"busy{cpu="00"} 3@0"#]);
    assert_eq!(series_with(reader().name_column("cpu"), table), [r#"{__name__="00"} 3@0"#]);
    assert_noted_with_hint("time,cpu,busy\n1706702400,0,3\n1706702400,1,4\n", &[], Setting::LabelColumn);
    assert_noted_with_hint(
        "time,value,max\n1706702400,1,2\n1706702401,1,3\n1706702402,1,4\n",
        &["\"max\""],
        Setting::IgnoreColumn,
    );
}

#[test]
fn columns_that_only_look_like_values_or_labels() {
    assert_eq!(series("time,host,up\n1706702400,192.168.100.101,1\n"), [r#"up{host="192.168.100.101"} 1@0"#]);
    assert_noted(
        "time,up,trace\n1706702400,1,a5\n1706702401,1,b6\n1706702402,1,c7\n",
        &["\"trace\" is no label"],
    );
    assert_noted("time,,up\n1706702400,5,1\n", &["skipped column 2"]);
}

#[test]
fn wide_exports_of_grafana_and_influxdb() {
    let grafana =
        "\"Time\",\"up{job=\"\"a\"\"}\",\"Free memory\"\n1706702400000,1,\n1706702415000,undefined,2\n";
    assert_eq!(series(grafana), [r#"up{job="a"} 1@0"#, r#"{__name__="Free memory"} 2@15"#]);
    let influxql = "name,time,host,idle,user\ncpu,1706702400000000000,a,90,10\n";
    assert_eq!(
        series(influxql),
        [r#"idle{host="a", name="cpu"} 90@0"#, r#"user{host="a", name="cpu"} 10@0"#]
    );
    let flux = "#group,false,false,true,true,false,false,true,true\n#default,_result,,,,,,,\n\
        ,result,table,_start,_stop,_time,_value,_field,_measurement\n\
        ,,0,2024-01-31T00:00:00Z,2024-02-01T00:00:00Z,2024-01-31T12:00:00Z,90,idle,cpu\n\n";
    assert_eq!(series(flux.repeat(2)), [r#"idle{_measurement="cpu"} 90@0 90@0"#]);
}

#[test]
fn a_large_file_is_cut_between_rows_and_keeps_its_line_numbers() {
    let label = "x\n".repeat(500);
    let rows = 10_000;
    let row =
        |nth: i64| format!("{},\"{label}\",1,{}\n", NOON_MS + nth, if nth < rows - 1 { "" } else { "2" });
    let table = format!("time,job,early,late\n{}", (0..rows).map(row).collect::<String>());
    let loaded = read_with(&Reader::new(), &table).unwrap();
    assert_eq!((loaded.series.len(), loaded.series.sample_count()), (2, 10_001));
    assert_refused(table + "soon,a,1,2\n", &[&format!("line {}:", 501 * rows + 2)]);
}

#[test]
fn blanks_around_a_quoted_header_are_no_part_of_its_series() {
    let table = "time,\" up{job=\"\"a\"\"} \",\"load \"\n2024-01-31 12:00:00,1,2\n";
    assert_eq!(series(table), series("time,\"up{job=\"\"a\"\"}\",load\n2024-01-31 12:00:00,1,2\n"));
    assert!(series(table).iter().any(|series| series.starts_with(r#"up{job="a"} 1@"#)));
}
