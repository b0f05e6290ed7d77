//! What a server does: an instant query per rule and time, whose result is stored at once.

use std::collections::BTreeSet;

use windrow::kernels::STALE_MARKER;
use windrow::{Dialect, Executor, Plan};

use crate::support::*;

#[derive(Clone, Debug)]
pub struct Rule {
    pub record: String,
    pub expr: String,
    pub interval: i64,
    pub offset: i64,
}

/// Runs `rules`, each after those that it reads, from `warm_up` on. Returns what is new from `start` on.
pub fn backfill(
    dialect: Dialect,
    rules: &[Rule],
    mut data: Data,
    warm_up: i64,
    start: i64,
    end: i64,
) -> Data {
    let plans: Vec<_> = rules.iter().map(|rule| Plan::compile(dialect, [&rule.expr]).unwrap()).collect();
    let mut live = vec![BTreeSet::<Labels>::new(); rules.len()];
    let mut written = Data::new();
    for time in (warm_up..=end).step_by(SECOND as usize) {
        for ((rule, plan), live) in rules.iter().zip(&plans).zip(&mut live) {
            if (time + rule.offset) % rule.interval != 0 {
                continue;
            }
            let answer = Executor::new().sequential().run_instant(plan, &to_set(&data), time).unwrap();
            let mut samples: Vec<_> = (answer.results()[0].iter())
                .map(|(labels, points)| {
                    (
                        owned(labels)
                            .into_iter()
                            .chain(crate::support::labels(&rule.record))
                            .collect::<Labels>(),
                        points.get(0).unwrap(),
                    )
                })
                .collect();
            let earlier = std::mem::replace(live, samples.iter().map(|sample| sample.0.clone()).collect());
            let ended: Vec<_> =
                earlier.difference(live).map(|labels| (labels.clone(), STALE_MARKER)).collect();
            let written_count = if time - rule.interval >= start { usize::MAX } else { samples.len() };
            samples.extend(ended);
            for (nth, (labels, value)) in samples.into_iter().enumerate() {
                if time >= start && nth < written_count {
                    written.entry(labels.clone()).or_default().insert(time, value);
                }
                data.entry(labels).or_default().insert(time, value);
            }
        }
    }
    written
}
