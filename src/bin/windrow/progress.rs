//! Progress bars.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Work that is done sooner shows no progress.
const PATIENCE: Duration = Duration::from_millis(500);
const STEPS: u64 = 10_000;

/// Takes the share that is done. The bar draws only on a terminal, and is cleared at the end.
pub fn progress(doing: &'static str) -> impl Fn(f64) + Send + Sync + 'static {
    let shown = OnceLock::new();
    move |share| {
        let (bar, started) = shown.get_or_init(|| {
            let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}%, {eta} left");
            let bar =
                ProgressBar::new(STEPS).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
            (bar.with_message(doing).with_finish(ProgressFinish::AndClear), Instant::now())
        });
        if share > 0.9999 {
            bar.finish_and_clear();
        } else if started.elapsed() > PATIENCE {
            bar.set_position((share * STEPS as f64) as u64);
        }
    }
}
