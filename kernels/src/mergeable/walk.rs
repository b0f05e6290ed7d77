//! Formulas that read a window from left to right, for where merging cannot give the dialect's
//! answer: near overflow, the order of operations decides it.

/// A Kahan–Neumaier sum.
#[derive(Clone, Copy, Default)]
struct Compensated {
    sum: f64,
    error: f64,
}

impl Compensated {
    fn plus(self, term: f64) -> Self {
        let sum = self.sum + term;
        let (large, small) = if self.sum.abs() >= term.abs() { (self.sum, term) } else { (term, self.sum) };
        Self { sum, error: if sum.is_infinite() { 0.0 } else { self.error + ((large - sum) + small) } }
    }

    fn total(self) -> f64 {
        self.sum + self.error
    }
}

pub(crate) fn compensated_sum(values: &[f64]) -> f64 {
    values.iter().fold(Compensated::default(), |sum, &value| sum.plus(value)).total()
}

pub(crate) fn plain_sum(terms: impl Iterator<Item = f64>) -> f64 {
    terms.fold(0.0, |sum, term| sum + term)
}

/// Welford's variance, with Prometheus's compensation or without it.
pub(crate) fn variance(values: &[f64], compensated: bool) -> f64 {
    let add = |sum: Compensated, term: f64| {
        if compensated { sum.plus(term) } else { Compensated { sum: sum.sum + term, error: 0.0 } }
    };
    let mut mean = Compensated::default();
    let mut squares = Compensated::default();
    for (seen, &value) in values.iter().enumerate() {
        let deviation = value - mean.total();
        mean = add(mean, deviation / (seen + 1) as f64);
        squares = add(squares, deviation * (value - mean.total()));
    }
    squares.total() / values.len() as f64
}

/// The least-squares line at `time`, by the textbook sums.
pub(crate) fn extrapolate_line(times: impl Iterator<Item = f64>, values: &[f64], time: f64) -> f64 {
    let mut time_sum = 0.0;
    let mut value_sum = 0.0;
    let mut square_sum = 0.0;
    let mut product_sum = 0.0;
    for (time, value) in times.zip(values) {
        time_sum += time;
        value_sum += value;
        square_sum += time * time;
        product_sum += time * value;
    }
    let count = values.len() as f64;
    let slope = (product_sum - time_sum * value_sum / count) / (square_sum - time_sum * time_sum / count);
    let intercept = value_sum / count - slope * time_sum / count;
    slope * time + intercept
}

/// Which moves MetricsQL's counting functions count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Move {
    Any,
    Up,
    Down,
}

/// Moves smaller than this share of the value are noise, and add up until they are not.
pub(crate) const TINY_MOVE: f64 = 1e-12;

/// How often `values` make the `counted` move. `held` is the value that the first is compared with.
pub(crate) fn count_moves(counted: Move, mut held: f64, values: &[f64]) -> f64 {
    let mut count = 0.0;
    for &value in values {
        let moved = match counted {
            Move::Any => value != held,
            Move::Up => value > held,
            Move::Down => value < held,
        };
        if moved && (value - held).abs() < TINY_MOVE * value.abs() {
            continue;
        }
        count += f64::from(moved);
        held = value;
    }
    count
}
