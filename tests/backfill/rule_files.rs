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
  - {name: vmalert, type: prometheus, concurrency: 2, interval: 3m, eval_offset: 2m, rules: [{record: y, expr: 7}]}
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
    found.iter().zip(expected).for_each(|(found, expected)| assert!(found.starts_with(expected), "{found}"));
    for text in ["groups: [", "scrape_configs: []", "groups: 3"] {
        assert!(refusals(text)[0].starts_with("r.yaml: "), "{text}");
    }
}

#[test]
fn cycles_are_named_and_only_real_ones() {
    let found =
        refusals(&group(&[("a", "b"), ("b", "c offset 1h"), ("c", "a"), ("d", "a"), ("own", "own + own")]));
    assert!(
        found.len() == 2 && found[0].ends_with("a -> b -> c -> a") && found[1].ends_with("own -> own"),
        "{found:?}"
    );
    assert_eq!(refusals(&group(&[("all", r#"count by (job) ({job="a"})"#)])).len(), 1);

    assert!(refusals(&group(&[("all", r#"count({job="a"})"#)])).is_empty());
    let by_label =
        r#"groups: [{name: g, rules: [{record: x, expr: 'x{verb="read"}', labels: {verb: all}}]}]"#;
    assert!(refusals(by_label).is_empty());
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
    let (site, good) = (Site::new(&Data::from([minutely("m", 0..5)])), group(&[("x", "m")]));
    let (summary, _) = site.run(&backfill(&format!("{good}\n---\nkind: DestinationRule"), 0, 4), "out");
    assert!(summary.notes.iter().any(|note| note.contains("DestinationRule")));
    for bad in ["group: []", "{kind: PrometheusRule, spec: {group: []}}"] {
        let error = backfill(&format!("{good}\n---\n{bad}"), 0, 4).check().unwrap_err();
        assert!(error.to_string().contains("neither `groups`"), "{error}");
    }
}
