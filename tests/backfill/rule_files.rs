//! The shapes and keys of rule files, and their refusals.

use windrow::backfill::Backfill;
use windrow::{Dialect, Error};

use crate::support::*;

fn refusals(yaml: &str) -> Vec<String> {
    match Backfill::new(Dialect::PromQl).rules("r.yaml", yaml).check() {
        Err(Error::Rules(errors)) => errors.iter().map(ToString::to_string).collect(),
        other => other.map(|()| Vec::new()).unwrap(),
    }
}

#[test]
fn manifests_lists_and_plain_files_give_their_recording_rules() {
    let yaml = "
kind: ConfigMap
---
kind: List
items:
  - kind: PrometheusRule
    spec:
      groups:
        - name: slow
          interval: 2m
          query_offset: 1m
          labels: {team: a, tier: 1}
          rules:
            - {alert: Down, expr: up == 0, for: 5m, annotations: {summary: down}}
            - {record: x, expr: m, labels: {tier: 0.50, flag: true, job: ''}}
---
groups:
  - {name: vmalert, type: prometheus, concurrency: 2, interval: 3m, eval_offset: 2m,
     rules: [{record: y, expr: 7}]}
---
";
    let (summary, found) =
        Site::new(&Data::from([minutely("m,job=a", 0..9)])).run(&backfill(yaml, 0, 5), "out");
    assert_eq!(
        by_minute(&found, "x,team=a,tier=0.50,flag=true"),
        [1, 3, 5].map(|minute| (minute, Some(minute as f64)))
    );
    assert_eq!(by_minute(&found, "y"), [(2, Some(7.0)), (5, Some(7.0))]);
    assert_eq!(found.len(), 2);
    assert_eq!(
        summary.notes,
        [r#"rules.yaml: skipped a manifest of kind "ConfigMap""#, "rules.yaml: skipped 1 alerting rules"]
    );
}

#[test]
fn the_phase_shifts_every_group() {
    let job = backfill(&group(&[("x", "1")]), 0, 7).interval_ms(5 * MINUTE).phase_ms(2 * MINUTE);
    assert_eq!(by_minute(&Site::new(&Data::new()).run(&job, "out").1, "x"), [(2, Some(1.0)), (7, Some(1.0))]);
}

#[test]
fn every_refused_rule_is_reported_with_its_file_and_group() {
    let found = refusals(
        "groups:
          - {name: a, intervall: 1m, rules: [{record: w, expr: rate(m)}]}
          - {name: b, interval: soon, rules: [{record: 'x{a}', expr: m}, {expr: m}, {record: y}]}
          - {name: c, type: graphite, rules: [{record: z, expr: m, labels: {__name__: n}}]}",
    );
    let expected = [
        r#"r.yaml, group "a": the key "intervall""#,
        r#"r.yaml, group "b": `interval` must be a duration"#,
        r#"r.yaml, group "b", rule "x{a}": `record` is a metric's name"#,
        r#"r.yaml, group "b": a rule needs either"#,
        r#"r.yaml, group "b", rule "y": it has no `expr`"#,
        r#"r.yaml, group "c": the type "graphite""#,
        r#"r.yaml, group "c", rule "z": "__name__" cannot"#,
        r#"r.yaml, group "a", rule "w": expected a range"#,
    ];
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.starts_with(expected), "{found}");
    }
    for text in ["groups: [", "scrape_configs: []", "groups: 3"] {
        assert!(refusals(text)[0].starts_with("r.yaml: "), "{text}");
    }
}

#[test]
fn shards_refuse_the_rules_of_cycles_and_only_of_real_ones() {
    let site = Site::new(&Data::from([minutely("m", 0..5)]));
    let refused = |yaml: &str| match site.try_run(&backfill(yaml, 0, 4).shard(0, 2), &yaml.len().to_string())
    {
        Err(windrow::Error::Rules(errors)) => {
            assert!(errors.iter().all(|error| error.reason.contains("shards")), "{errors:?}");
            errors.into_iter().filter_map(|error| error.record).collect()
        }
        other => other.map(|_| Vec::new()).unwrap(),
    };
    let rules =
        [("d", "a"), ("a", "b"), ("b", "c offset 1h + e"), ("c", "a"), ("e", "m"), ("own", "own + d")];
    assert_eq!(refused(&group(&rules)), ["a", "b", "c", "own"]);
    assert_eq!(refused(&group(&[("all", r#"count by (job) ({job="a"})"#)])), ["all"]);

    assert!(refused(&group(&[("all", r#"count({job="a"})"#)])).is_empty());
    let by_label =
        r#"groups: [{name: g, rules: [{record: x, expr: 'x{verb="read"}', labels: {verb: all}}]}]"#;
    assert!(refused(by_label).is_empty());
}

#[test]
fn mimirs_forms_and_empty_documents_are_read() {
    let site = Site::new(&Data::from([minutely("m", 0..2)]));
    let group = "{name: g, rules: [{record: x, expr: m, labels: {v: 1.10}, for: 0s, annotations: {}}]}";
    let forms = [
        group.to_owned(),
        format!("team: [{group}]\nidle: []\nnone:"),
        format!("rules: [{group}]"),
        format!("namespace: team\ngroups: [{group}]"),
        format!("groups:\n---\n{{}}\n---\nkind: VMRule\nspec:\n---\n{group}"),
    ];
    for (nth, yaml) in forms.iter().enumerate() {
        let (_, found) = site.run(&backfill(yaml, 0, 1), &nth.to_string());
        assert_eq!(found, Data::from([minutely("x,v=1.10", 0..2)]), "{yaml}");
    }
    assert!(refusals(&group.replace("0s", "5m"))[0].contains("\"for\""));
}

const VMALERT: &str =
    "groups: [{name: g, interval: 7m, labels: {site: hq, hall: '%{HALL}'}, rules: [{record: x, expr: m}]}]";

fn vmalert(yaml: &str) -> windrow::backfill::Backfill {
    let backfill = windrow::backfill::Backfill::new(windrow::Dialect::MetricsQl).rules("rules", yaml);
    backfill.start_ms(EPOCH).end_ms(EPOCH + 19 * MINUTE).chunk_ms(10 * MINUTE)
}

#[test]
fn metricsql_reads_rules_as_vmalert_does() {
    let data = ["m,site=hq,i=1", "m,site=mill", "m,i=3"].map(|series| minutely(series, 0..20));
    let site = Site::new(&Data::from(data));
    let hall = || [("HALL".to_owned(), "north".to_owned())];
    let (_, found) = site.run(&vmalert(VMALERT).variables(hall()), "out");
    let minutes = (0..20).filter(|minute| (EPOCH / SECOND + minute * 60 + 62_135_596_800) % 420 == 0);
    let expected = ["i=1", "exported_site=mill", "i=3"]
        .map(|own| minutely(&format!("x,site=hq,hall=north,{own}"), minutes.clone()));
    assert_eq!(found, Data::from(expected));

    let early = vmalert(&VMALERT.replace("interval: 7m", "interval: 5m, eval_offset: -1m"));
    let (_, found) = site.run(&early, "early");
    assert_eq!(found[&labels("x,site=hq,hall=%{HALL},i=3")], minutely("x", [4, 9, 14, 19]).1);
    assert!(vmalert(VMALERT).variables([]).check().unwrap_err().to_string().contains("HALL"));
}

#[test]
fn a_folder_of_the_first_release_is_finished_under_its_rules() {
    // That release read the rules of both dialects as those of PromQL are read now.
    let site = Site::new(&Data::from([minutely("m,site=mill", 0..20)]));
    let as_then = backfill(VMALERT, 0, 19).format(windrow::io::Format::Parquet);
    let (_, expected) = site.run(&as_then, "whole");
    site.run(&as_then.shard(0, 2), "begun");
    let manifest = std::fs::read_to_string(site.path("begun/_manifest")).unwrap();
    std::fs::write(site.path("begun/_manifest"), manifest.replace("promql", "metricsql")).unwrap();

    let (summary, found) = site.run(&vmalert(VMALERT).variables([]), "begun");
    assert_eq!((found, summary.resumed_chunks), (expected, 1));
    assert!(summary.notes.iter().any(|note| note.contains("exported_")), "{:?}", summary.notes);
}

#[test]
fn only_the_named_rules_are_written_and_what_they_read_is_evaluated() {
    let site = Site::new(&Data::from([minutely("m", 0..20), minutely("old", 0..20)]));
    let rules = group(&[("old", "m * 2"), ("new", "old + 1"), ("newer", "m"), ("broken", "m +")]);
    let (summary, found) = site.run(&backfill(&rules, 0, 19).only("new"), "out");
    assert_eq!(found.keys().collect::<Vec<_>>(), [&labels("new")]);
    assert_eq!(by_minute(&found, "new")[15], (15, Some(31.0)));
    assert!(
        summary.rules.iter().map(|rule| (&*rule.record, rule.is_written)).eq([("old", false), ("new", true)])
    );

    let refusal =
        |rules: &str, pattern| backfill(rules, 0, 19).only(pattern).check().unwrap_err().to_string();
    assert!(refusal(&rules, "ne").contains("rule's whole name"));
    assert!(refusal(&rules.replace("m * 2", "broken"), "new").contains("broken"));
    assert!(site.try_run(&backfill(&rules, 0, 19).only("new|old"), "out").is_err());
}

#[test]
fn the_command_takes_folders_and_several_paths_and_explains_them() {
    let site = Site::new(&Data::from([minutely("m", 0..5)]));
    for folder in ["more/deep", "more/..data"] {
        std::fs::create_dir_all(site.path(folder)).unwrap();
        std::fs::write(site.path(folder).join("z.yml"), group(&[("z", "max_over_time(y[1h])"), ("y", "m")]))
            .unwrap();
    }
    std::fs::write(site.path("w.yaml"), group(&[("w", "z")])).unwrap();
    let (status, printed) = finish(site.command(&group(&[("x", "m")]), "-o out more w.yaml"));
    assert_eq!((status, read(&site.path("out")).len()), (Some(0), 4), "{printed}");
    assert_eq!(printed.matches(" z (g)").count(), 1, "{printed}");

    for path in ["more", "more/deep/z.yml"] {
        let mut explain = std::process::Command::new(env!("CARGO_BIN_EXE_windrow"));
        explain.arg("explain").arg(site.path(path));
        let (_, printed) = finish(explain);
        for line in [
            "1. y (g), every 1m\n",
            "2. z (g), every 1m; reads y\n",
            "from 1h6m before the start to the end\n",
        ] {
            assert!(printed.contains(line), "{printed}");
        }
    }
}

#[test]
fn aliases_that_multiply_are_refused() {
    let levels = (1..12)
        .map(|level| format!("l{level}: &l{level} [{}]\n", vec![format!("*l{}", level - 1); 9].join(",")));
    let bomb = format!("l0: &l0 [x]\n{}groups: []\n", levels.collect::<String>());
    assert!(
        refusals(&bomb)[0].contains("budget") || refusals(&bomb)[0].contains("limit"),
        "{:?}",
        refusals(&bomb)
    );
    assert!(windrow::workload::Workload::from_yaml(&bomb).is_err());
}

#[test]
fn no_document_is_dropped_without_a_word() {
    let site = Site::new(&Data::from([minutely("m", 0..5)]));
    let good = group(&[("x", "m")]);
    let (summary, _) = site.run(&backfill(&format!("{good}\n---\nkind: DestinationRule"), 0, 4), "out");
    assert!(summary.notes.iter().any(|note| note.contains("DestinationRule")));
    let misplaced = "groups: [{name: a, rules: [{record: x, expr: m}]}]\nrules: [{record: y, expr: m}]";
    assert!(site.run(&backfill(misplaced, 0, 4), "misplaced").0.notes[0].contains("outside `groups`"));
    for bad in ["group: []", "{kind: PrometheusRule, spec: {group: []}}"] {
        let error = backfill(&format!("{good}\n---\n{bad}"), 0, 4).check().unwrap_err();
        assert!(error.to_string().contains("neither `groups`"), "{error}");
    }
}
