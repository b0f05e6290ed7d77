//! Hostile queries get typed refusals.

use windrow::*;

use crate::support::*;

fn outcome(query: &str, grid: Grid) -> Result<Answer> {
    Executor::new().run(&Plan::compile(Dialect::PromQl, [query])?, &set(&counters(2, 9)), grid)
}

#[test]
fn what_is_too_large_is_refused() {
    let doubling = (0..20)
        .fold("m".to_owned(), |inner, _| format!(r#"label_join({inner}, "job", "", "job", "job", "job")"#));
    let hostile = [
        format!("{}m{}", "(".repeat(100_000), ")".repeat(100_000)),
        format!("{}m", "-".repeat(100_000)),
        format!("m{}", "^m".repeat(100_000)),
        format!("m{}", "+m".repeat(100_000)),
        format!("m[1{}]", "+step()".repeat(100_000)),
        "m".repeat(2 << 20),
        "max_over_time(max_over_time(m[100y:1ms])[100y:1ms])".to_owned(),
        doubling,
    ];
    for query in hostile {
        assert!(matches!(outcome(&query, grid(0, 0, 1)), Err(Error::Limit { .. })), "{query:.60}");
    }
    assert!(matches!(outcome("m", grid(0, 1_000_000_000_000, 1)), Err(Error::Limit { .. })));
    assert!(matches!(outcome(r#"m{job=~"((a{1000}){1000}){1000}"}"#, grid(0, 0, 1)), Err(Error::Syntax(_))));
}

#[test]
fn what_is_large_but_real_is_answered() {
    let nested =
        format!("{}m{}", "abs(".repeat(limits::MAX_NESTING - 1), ")".repeat(limits::MAX_NESTING - 1));
    for query in [nested, format!("m{}", "+m".repeat(5_000))] {
        assert_eq!(outcome(&query, grid(9_000, 9_000, 1)).unwrap().results()[0].len(), 2);
    }
}

#[test]
fn times_at_the_ends_of_i64_never_panic() {
    let queries = [
        "m",
        "rate(m[290000000y])",
        "m offset -290000000y",
        "m @ -9223372036854000",
        "max_over_time(m[1m:1s] offset 290000000y)",
        "time()",
    ];
    for dialect in [Dialect::PromQl, Dialect::MetricsQl] {
        for (query, time) in queries
            .into_iter()
            .flat_map(|query| [i64::MIN, i64::MIN + 9, 0, i64::MAX - 9, i64::MAX].map(|time| (query, time)))
        {
            let plan = Plan::compile(dialect, [query]).unwrap();
            let data = set(&counters(2, 9));
            for outcome in [
                Executor::new().run_instant(&plan, &data, time),
                stream::replay(&Executor::new(), &plan, &data, grid(time, time, 1)),
            ] {
                let is_refused_for_time = |error: &Error| {
                    matches!(error, Error::Kernel(kernels::Error::TimeOverflow) | Error::Unavailable(_))
                };
                assert!(
                    outcome.as_ref().err().is_none_or(is_refused_for_time),
                    "{query} at {time}: {outcome:?}"
                );
            }
        }
    }
}

#[test]
fn sharing_that_doubles_at_each_level_costs_only_its_nodes() {
    let mut builder = plan::PlanBuilder::new(Dialect::PromQl);
    let mut node = builder.expression("m").unwrap();
    for _ in 0..200 {
        node = builder.binary(plan::Operator::Add, node, node, plan::Matching::default()).unwrap().into();
    }
    builder.root("doubled", node);
    let plan = Plan::from_json(&builder.build().unwrap().to_json()).unwrap();
    assert!(plan.to_string().len() < 1 << 20 && plan.explain_dot().len() < 1 << 20);
    assert_eq!(plan.raw_data_retention().len(), 1);
    let answer = Executor::new().run_instant(&plan, &set(&counters(2, 9)), 9_000).unwrap();
    assert_eq!(answer.results()[0].len(), 2);
}

#[test]
fn regular_expressions_have_a_limit_in_all_and_equal_ones_count_once() {
    let selector = |kinds: usize| {
        let matchers: Vec<_> =
            (0..200).map(|nth| format!(r#"a=~"(.{{100}}){{25}}{}""#, nth % kinds)).collect();
        format!("m{{{}}}", matchers.join(","))
    };
    assert!(matches!(Plan::compile(Dialect::PromQl, [selector(200)]), Err(Error::Limit { .. })));

    let json = promql(&selector(1)).to_json();
    assert!(Plan::from_json(&json).is_ok());
    let distinct = json
        .split_inclusive("{25}")
        .zip(0..)
        .map(|(part, nth)| part.replace("{25}", &format!("{{25}}{nth}")));
    assert!(matches!(Plan::from_json(&distinct.collect::<String>()), Err(Error::Limit { .. })));
}
