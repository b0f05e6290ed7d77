//! What other tools really export: each file is read right, or refused with the cause.

use std::path::Path;

use windrow::io::{DecimalMark, EpochUnit, Format, Loaded, Reader, Writer};
use windrow::{Result, SeriesSet, Setting, TimeUnit};

use crate::support::*;

#[test]
fn a_dump_in_openmetrics_has_its_markers_and_its_bare_names() {
    let dump = "up{a.b=\"1\", c=\"\\t\"} 1 1706702400.000\nup{a.b=\"1\", c=\"\\t\"} NaN 1706702430.000\n";
    for content in [format!("{dump}# EOF\n"), dump.replace('\n', "\r\n")] {
        assert_eq!(series(&content), [r#"up{"a.b"="1", c="\t"} 1@0 stale@30"#]);
        assert_noted_with_hint(&content, &["1 NaN values as staleness markers"], Setting::KeepNan);
        assert_has(&series_with(Reader::new().keep_nan(true), &content)[0], &["NaN@30"]);
    }
    assert_eq!(
        series("k8s/pod-cpu{größe=\"x\", app.io/name=\"y\"} 2 1706702400.000\n# EOF\n"),
        [r#"{__name__="k8s/pod-cpu", "app.io/name"="y", "größe"="x"} 2@0"#]
    );
}

#[test]
fn a_nan_in_other_openmetrics_is_a_value() {
    let typed = read_with(&Reader::new(), "# TYPE up gauge\nup NaN 1706702400.000\n# EOF\n").unwrap();
    assert_eq!((listing(&typed.series), typed.notes), (vec!["up NaN@0".to_owned()], vec![]));
    let untyped = "up NaN 1706702400\n# EOF\n";
    assert_eq!(series(untyped), ["up NaN@0"]);
    assert_noted(untyped, &["may be staleness markers"]);
}

#[test]
fn mimirtool_says_which_nan_is_a_marker() {
    let [nan, marker] = ["NaN 1706702400000", "NaN 1706702415000 # StaleNaN"]
        .map(|rest| format!("{{__name__=\"m\"}} {rest}\n"));
    for content in
        [format!("{nan}{marker}"), format!("{marker}{nan}"), format!("{nan}{marker}").replace('\n', "\r\n")]
    {
        assert_eq!(series(&content), ["m NaN@0 stale@15"]);
        assert_eq!(series_with(Reader::new().keep_nan(true), &content), ["m NaN@0 stale@15"]);
    }
}

#[test]
fn exposition_text_has_three_escapes_and_a_dump_has_gos() {
    let labels = r#"{p="C:\temp\x41\u00e9\\\"\n"}"#;
    for text in [
        format!("m{labels} 1 1706702400000\n"),
        format!("# TYPE m gauge\nm{labels} 1 1706702400.000\n# EOF\n"),
    ] {
        assert_eq!(series(text), [r#"m{p="C:\\temp\\x41\\u00e9\\\"\n"} 1@0"#]);
    }
    assert_eq!(series(format!("{labels} 1 1706702400000\n")), [r#"{p="C:\tempAé\\\"\n"} 1@0"#]);
}

#[test]
fn each_flux_table_has_its_own_header() {
    let table = |columns: &str, cells: &str| {
        format!("#datatype,string,long\n,result,table,_time,{columns}\n,,0,2024-01-31T12:00:00Z,{cells}\n\n")
    };
    let tables = [
        table("_value,_field,room", "1,heat,a"),
        table("_value,_field,pond", "2,depth,b"),
        table("room,wing,_field,_value", "c,east,heat,3"),
    ]
    .concat();
    let want = [r#"depth{pond="b"} 2@0"#, r#"heat{room="a"} 1@0"#, r#"heat{room="c", wing="east"} 3@0"#];
    for content in
        [tables.clone(), tables.replace('\n', "\r\n"), tables.replace("#datatype,string,long\n", "")]
    {
        assert_eq!(series(content), want);
    }
    assert_refused(tables.replace("2,depth", "x,depth"), &["line 7", "not a number"]);
}

#[test]
fn victoriametrics_csv_has_units_in_its_header_and_escapes_are_refused() {
    for (header, time) in [
        ("unix_s", "1706702400"),
        ("unix_ms", "1706702400000"),
        ("unix_ns", "1706702400000000000"),
        ("rfc3339", "2024-01-31T12:00:00Z"),
    ] {
        let content = format!("__name__,path,__value__,__timestamp__:{header}\nm,C:\\new,3,{time}\n");
        assert_eq!(series(content), [r#"m{path="C:\\new"} 3@0"#]);
    }
    for cell in [r#""say \"hi\" now""#, r#""two\nlines""#, r#""a,b\\c""#] {
        assert_refused(
            format!("__name__,note,__value__,__timestamp__\nm,{cell},3,1706702400000\n"),
            &["line 2", "backslash"],
        );
    }
    assert_refused("time,note,value\n1706702400,\"a \\\"b\\\" c\",3\n", &["line 2", "backslash"]);
    assert_eq!(series("time,p,value\n1706702400,\"C:\\a,b\\\",3\n"), [r#"value{p="C:\\a,b\\"} 3@0"#]);
}

#[test]
fn times_that_spell_dates_are_refused() {
    for [first, second] in
        [["2026010210", "2026010211"], ["202601021059", "202601021100"], ["260102105900", "260102110000"]]
    {
        assert_refused_with_hint(
            format!("time,value\n{first},1\n{second},2\n"),
            &[first, "without separators"],
            Setting::EpochUnit,
        );
    }
    // One time that is no date proves that they are seconds.
    assert_eq!(series("time,value\n2026010210,1\n2026010225,2\n"), ["value 1@319307810 2@319307825"]);
    let seconds = Reader::new().epoch_unit(EpochUnit::Seconds);
    assert_eq!(series_with(seconds, "time,value\n2026010210,1\n"), ["value 1@319307810"]);
}

#[test]
fn small_numbers_beside_dates_may_be_durations() {
    for header in ["date,time", "datetime,timestamp", "ds,ts"] {
        assert_refused_with_hint(
            format!("{header},bytes\n2024-01-31 12:00:00,0.25,100\n"),
            &["durations"],
            Setting::TimeColumn,
        );
    }
    let content = "date,time,bytes\n2024-01-31 12:00:00,0.25,100\n";
    assert_eq!(series_with(Reader::new().time_column("date"), content), ["bytes 100@0", "time 0.25@0"]);
    assert_eq!(series("date,time,bytes\n2024-01-31,1706702400,100\n"), ["bytes 100@0"]);
}

#[test]
fn measurements_with_units_do_not_become_labels() {
    for [a, b] in [
        ["12ms", "15ms"],
        ["1.2K req/s", "1.3K req/s"],
        ["3GiB", "512MiB"],
        ["1h 5m", "2m30s"],
        ["21°C", "22°C"],
    ] {
        let content = format!("time,x,load\n1706702400,{a},1\n1706702415,{b},2\n");
        assert_refused(&content, &["\"x\"", "unit"]);
        assert_eq!(series_with(Reader::new().ignore_column("x"), &content), ["load 1@0 2@15"]);
        assert_eq!(series_with(Reader::new().label_column("x"), &content).len(), 2);
    }
    let windows = "time,window,load\n1706702400,1m,1\n1706702400,5m,2\n";
    assert_eq!(series(windows), [r#"load{window="1m"} 1@0"#, r#"load{window="5m"} 2@0"#]);
    assert_eq!(series("time,code,hits\n1706702400,2xx,1\n1706702415,5xx,2\n").len(), 2);
}

#[test]
fn what_has_two_readings_and_a_usual_one_is_noted() {
    for word in ["NA", "None", "-"] {
        let content = format!("time,region,load\n1706702400,{word},1\n");
        assert_noted_with_hint(&content, &["\"region\""], Setting::LabelColumn);
        assert_eq!(
            series_with(Reader::new().label_column("region"), &content),
            [format!("load{{region=\"{word}\"}} 1@0")]
        );
    }
    for number in ["1,250", "-12,500", "\"999,000\""] {
        assert_noted(format!("time;value\n1706702400;{number}\n"), &["decimal"]);
    }
    assert_eq!(
        series_with(Reader::new().decimal_mark(DecimalMark::Point), "time;value\n1706702400;1,250\n"),
        ["value 1250@0"]
    );
    assert!(
        read_with(&Reader::new(), "time;value\n1706702400;1,250\n1706702415;0,5\n").unwrap().notes.is_empty()
    );
}

#[test]
fn a_reply_without_series_is_named() {
    assert_refused(r#"{"status":"success","data":{"resultType":"scalar","result":[1,"3"]}}"#, &["a scalar"]);
    assert_refused(r#"{"result":[1.5,"NaN"],"resultType":"scalar"}"#, &["a scalar"]);
    assert_refused(r#"{"data":{"resultType":"string","result":[1,"a"]}}"#, &["a string"]);
}

/// Reads a folder with these files, of which those that end in `.csv` hold one sample each, 15 s apart.
fn read_folder(reader: Reader, paths: &[&str]) -> Result<Loaded> {
    let folder = tempfile::tempdir().unwrap();
    for (nth, path) in (0..).zip(paths.iter().map(Path::new)) {
        let table = format!("time,up\n{},1\n", NOON_MS + nth * 15_000);
        std::fs::create_dir_all(folder.path().join(path.parent().unwrap())).unwrap();
        let is_table = path.extension().is_some_and(|extension| extension == "csv");
        std::fs::write(folder.path().join(path), if is_table { &table } else { r#"{"added":[]}"# }).unwrap();
    }
    reader.read([folder.path()])
}

#[test]
fn partitions_by_time_split_no_series() {
    for (name, [a, b]) in [
        ("timestamp_day", ["2024-01-30", "2024-01-31"]),
        ("ts_hour", ["2024-01-31-11", "2024-01-31-12"]),
        ("event_date", ["20240130", "20240131"]),
    ] {
        let paths = [a, b].map(|value| format!("job=a/{name}={value}/0.csv"));
        let paths = [&*paths[0], &*paths[1]];
        let loaded = read_folder(Reader::new(), &paths).unwrap();
        assert_eq!(listing(&loaded.series), [r#"up{job="a"} 1@0 1@15"#]);
        assert!(matches!(&loaded.notes[..], [note] if note.contains(name)), "{:?}", loaded.notes);
        assert_eq!(read_folder(Reader::new().label_column(name), &paths).unwrap().series.len(), 2);
    }
    let paths = ["p=2024-01/0.csv", "p=2024-02/0.csv"];
    let loaded = read_folder(Reader::new(), &paths).unwrap();
    assert_has(&loaded.notes[0], &["\"p\" are a label"]);
    assert!(loaded.messages[0].settings().eq([Setting::IgnoreColumn]));
    assert_eq!(
        listing(&read_folder(Reader::new().ignore_column("p"), &paths).unwrap().series),
        ["up 1@0 1@15"]
    );
}

#[test]
fn side_files_are_skipped_and_tables_are_not() {
    let paths =
        ["0.csv", "_1.csv", "_committed_47", "_started_47", "_SUCCESS.crc", "_spark_metadata/0", "_DONE"];
    let loaded = read_folder(Reader::new(), &paths).unwrap();
    assert_eq!(listing(&loaded.series), ["up 1@0 1@15"]);
    assert!(matches!(&loaded.notes[..], [note] if note.contains("_DONE")), "{:?}", loaded.notes);
    let error = read_folder(Reader::new(), &["0.csv", "_delta_log/0.json"]).unwrap_err();
    assert_has(&error.to_string(), &["Delta table"]);
}

#[test]
fn no_json_line_is_too_long_for_victoriametrics() {
    const LIMIT: usize = 10 << 20;
    // Long labels leave a line room for few samples, which keeps the test quick.
    let padding = "x".repeat(LIMIT - 10_000);
    let times: Vec<i64> = (0..500).map(|nth| i64::MIN / 2 + nth).collect();
    let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
    let id = builder.series([("padding", &*padding)]).unwrap();
    builder.extend(id, &times, &[-1.2345678901234567e-300; 500]).unwrap();
    let mut written = Vec::new();
    Writer::new(Format::JsonLines).write_series(&builder.build().unwrap(), &mut written).unwrap();
    assert!(written.split_inclusive(|&byte| byte == b'\n').all(|line| line.len() <= LIMIT));
    let read = read_with(&Reader::new(), &written).unwrap().series;
    assert!(read.len() == 1 && read.runs(0).flat_map(|run| run.timestamps()).eq(&times));
}

#[test]
fn plain_lines_of_an_export_are_read_as_the_general_reader_reads_them() {
    let values =
        ["0", "-0", "-0.0", "7", "0.1", "1e-320", "9007199254740993", "18446744073709551615", "1e40", "null"];
    let times = ["-1", "1700000000000", "1700000000001", "1700000060000", "1700000000000.5"];
    let labels = [r#""a":"b""#, r#""a":"""#, r#""a":"\"é""#, r#""a":"1","a":"2""#, r#""a":null"#];
    let folder = tempfile::tempdir().unwrap();
    let read = |text: &str| {
        std::fs::write(folder.path().join("export"), text).unwrap();
        let set = windrow::io::Reader::new().read([folder.path().join("export")]).unwrap().series;
        let runs = |row| {
            set.runs(row).map(|run| {
                (run.timestamps().to_vec(), run.values().iter().map(|value| value.to_bits()).collect())
            })
        };
        let series = (0..set.len()).map(|row| (set.labels(row).unwrap().to_string(), runs(row).collect()));
        (set.unit(), series.collect::<Vec<(String, Vec<(Vec<i64>, Vec<u64>)>)>>())
    };
    let mut rng = fastrand::Rng::with_seed(19);
    for _ in 0..200 {
        let lines = (0..3).map(|_| {
            let len = rng.usize(..3);
            let [times, values] = [&times[..], &values]
                .map(|all| (0..len).map(|_| *rng.choice(all).unwrap()).collect::<Vec<_>>().join(","));
            let labels = rng.choice(labels).unwrap();
            format!(r#"{{"metric":{{"__name__":"m",{labels}}},"values":[{values}],"timestamps":[{times}]}}"#)
                + "\n"
        });
        let text: String = lines.collect();
        // No plain line has this key.
        assert_eq!(read(&text), read(&text.replace(r#""values""#, r#""warnings":[],"values""#)), "{text}");
    }
}
