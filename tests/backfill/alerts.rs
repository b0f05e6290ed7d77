//! Alerting rules, against a plain reading of their definition.

use fastrand::Rng;
use windrow::kernels::STALE_MARKER;

use crate::support::*;

fn alert(settings: &str) -> String {
    format!("groups: [{{name: g, rules: [{{alert: Hot, annotations: {{a: '{{{{ if }}}}'}}, {settings}}}]}}]")
}

/// A series that has 1 at each `x`, and 0 elsewhere.
fn pattern(series: &str, marks: &str) -> (Labels, std::collections::BTreeMap<i64, f64>) {
    let samples =
        (0..).zip(marks.chars()).map(|(minute, mark)| (EPOCH + minute * MINUTE, f64::from(mark == 'x')));
    (labels(series), samples.collect())
}

/// For each minute, when the alert became pending and whether it fires. It looks back, and keeps no state.
fn naive_states(marks: &[u8], hold: usize, keep: usize) -> Vec<Option<(usize, bool)>> {
    let mut states = vec![None; marks.len()];
    let mut begin = 0;
    while let Some(since) = (begin..marks.len()).find(|&minute| marks[minute] == b'x') {
        let is_active = |minute: usize| {
            let last_seen = (since..=minute).rfind(|&earlier| marks[earlier] == b'x').unwrap();
            last_seen == minute || last_seen - since >= hold && minute - last_seen <= keep
        };
        begin = (since..marks.len()).find(|&minute| !is_active(minute)).unwrap_or(marks.len());
        for (minute, state) in (since..).zip(&mut states[since..begin]) {
            *state = Some((since, minute - since >= hold));
        }
    }
    states
}

#[test]
fn random_alerts_follow_their_definition_whatever_the_chunks_and_shards() {
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let marks: String = (0..40).map(|_| if rng.u8(..5) < 3 { 'x' } else { '.' }).collect();
        let hold = rng.usize(..4);
        let keep = rng.usize(..4);
        let states = naive_states(marks.as_bytes(), hold, keep);
        let mut expected = Data::new();
        for (series, value) in [
            (
                "ALERTS,alertstate=pending",
                (|(_, fires)| (!fires).then_some(1.0)) as fn((usize, bool)) -> Option<f64>,
            ),
            ("ALERTS,alertstate=firing", |(_, fires)| fires.then_some(1.0)),
            ("ALERTS_FOR_STATE", |(since, _)| Some((EPOCH / SECOND) as f64 + 60.0 * since as f64)),
        ] {
            let values: Vec<_> = states.iter().map(|state| state.and_then(value)).collect();
            for minute in 0..values.len() {
                let marker = values[..minute].last().copied().flatten().map(|_| STALE_MARKER);
                if let Some(value) = values[minute].or(marker) {
                    let samples =
                        expected.entry(labels(&format!("{series},alertname=Hot,job=a"))).or_default();
                    samples.insert(EPOCH + minute as i64 * MINUTE, value);
                }
            }
        }

        let site = Site::new(&Data::from([pattern("m,job=a", &marks)]));
        let rules = alert(&format!("expr: m > 0, for: {hold}m, keep_firing_for: {keep}m"));
        let job = backfill(&rules, 0, 39).alerts(true).chunk_ms(rng.i64(1..12) * MINUTE);
        let (summary, found) = site.run(&job, "whole");
        assert_eq!(format!("{found:?}"), format!("{expected:?}"), "{marks}\n{rules}");
        let firing: Vec<i64> = (0..)
            .zip(&states)
            .filter(|(_, state)| state.is_some_and(|state| state.1))
            .map(|at| at.0)
            .collect();
        let spells = firing
            .chunk_by(|a, b| a + 1 == *b)
            .map(|spell| EPOCH + spell[0] * MINUTE..=EPOCH + spell[spell.len() - 1] * MINUTE);
        assert!(
            summary.rules[0].alerts.iter().flat_map(|alert| alert.firing_ms.clone()).eq(spells),
            "{marks}\n{rules}"
        );

        for shard in 0..3 {
            site.run(&job.clone().shard(shard, 3), "shards");
        }
        assert!(files(&site.path("whole")) == files(&site.path("shards")), "{marks}\n{rules}");
        assert_eq!(site.run(&job, "shards").0.rules[0].alerts, summary.rules[0].alerts);
    }
}

#[test]
fn labels_come_from_the_series_the_rule_and_its_templates() {
    let site = Site::new(&Data::from([minutely("m,job=a,team=x,alertname=old", 1..3)]));
    let own = concat!(
        r#"{team: "", who: "{{ $labels.job }}-{{index $labels \"__name__\"}} {{- .Labels.none }}", "#,
        r#"v: "{{$value}}"}"#
    );
    let job = backfill(&alert(&format!("expr: m > 1, labels: {own}")), 0, 2).alerts(true);
    let (_, found) = site.run(&job, "out");
    assert_eq!(
        by_minute(&found, "ALERTS,alertname=Hot,alertstate=firing,job=a,who=a-m,v=2"),
        [(2, Some(1.0))]
    );

    for (template, name) in
        [("$value | humanize", "humanize"), ("$externalLabels.a", "$externalLabels"), ("if $value", "if")]
    {
        let job =
            backfill(&alert(&format!("expr: m, labels: {{v: '{{{{ {template} }}}}'}}")), 0, 2).alerts(true);
        assert!(job.check().unwrap_err().to_string().contains(&format!("\"{name}")), "{template}");
    }
}

#[test]
fn an_evaluation_with_one_alert_twice_fails_and_changes_no_state() {
    let site = Site::new(&Data::from([pattern("m,i=1", "xxxxx"), pattern("m,i=2", ".x...")]));
    let job = backfill(&alert("expr: m > 0, for: 2m, labels: {i: all}"), 0, 4).alerts(true);
    let (summary, found) = site.run(&job, "out");
    assert_eq!(summary.rules[0].failed_evaluations, 1);
    assert_eq!(
        by_minute(&found, "ALERTS,alertname=Hot,alertstate=pending,i=all"),
        [(0, Some(1.0)), (2, None)]
    );
    assert_eq!(summary.rules[0].alerts[0].firing_ms, [EPOCH + 2 * MINUTE..=EPOCH + 4 * MINUTE]);
}

#[test]
fn rules_read_alerts_and_the_command_draws_them() {
    let site = Site::new(&Data::from([pattern("m,job=<a>", ".xxx.")]));
    let rules = "groups: [{name: g, rules: [
        {record: firing, expr: 'count(ALERTS{alertstate=\"firing\"})'},
        {alert: Hot, expr: twice > 1, for: 1m},
        {record: twice, expr: m * 2}]}]";
    let (status, printed) = finish(site.command(rules, "-o out --alerts --plot alerts.svg"));
    assert_eq!(status, Some(0), "{printed}");
    assert_eq!(by_minute(&read(&site.path("out")), "firing"), [(2, Some(1.0)), (3, Some(1.0)), (4, None)]);
    assert!(
        printed.contains("firing from 2023-11-15T00:02:00Z to 2023-11-15T00:03:00Z")
            && printed.contains("·█")
    );
    assert!(std::fs::read_to_string(site.path("alerts.svg")).unwrap().contains("&lt;a&gt;"));
}

#[test]
fn a_rule_that_fails_for_whole_chunks_is_only_a_gap_to_an_alert() {
    let site = Site::new(&Data::from([minutely("m,i=1", 0..30), minutely("m,i=2", 10..15)]));
    let rules = "groups: [{name: g, rules: [
        {record: j, expr: 'vector(1) * on () count_over_time(m[1m])'},
        {alert: Few, expr: 'count_over_time(j[4m]) < 4'}]}]";
    let job = backfill(rules, 5, 29).alerts(true);
    let (summary, whole) = site.run(&job.clone().chunk_ms(HOUR), "whole");
    assert_eq!(summary.rules[1].alerts[0].firing_ms.len(), 2);
    for minutes in [1, 5] {
        let (_, found) = site.run(&job.clone().chunk_ms(minutes * MINUTE), &minutes.to_string());
        assert_eq!(format!("{found:?}"), format!("{whole:?}"));
    }
}
