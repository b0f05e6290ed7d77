//! What a user should know of a backfill that has ended.

use super::diagnostic::{Diagnostic, Level};
use crate::backfill::Summary;
use crate::error::{Message, Setting};
use crate::io::Format;

/// What a backfill left out, and what failed. `format` is the name of its output's format.
pub fn backfill_diagnostics(summary: &Summary, format: &str) -> Vec<Diagnostic> {
    let mut diagnostics = left_out(summary, format);
    if summary.conflicts > 0 {
        diagnostics.push(Level::Warning.diagnostic(format!(
            "dropped {} values for which an earlier rule has another at the same series and time",
            summary.conflicts
        )));
    }
    if summary.doubtful_requests > 0 {
        diagnostics.push(Level::Warning.diagnostic(format!(
            "{} repeated requests were refused as out of order; if their first try was lost, so are their \
             samples",
            summary.doubtful_requests
        )));
    }
    for rule in &summary.rules {
        let name = format!("{}, group {:?}, rule {:?}", rule.file, rule.group, rule.record);
        if let Some(reason) = &rule.failure {
            let count = rule.failed_evaluations;
            diagnostics.push(
                Level::Error.diagnostic(format!("{name} failed at {count} of its evaluations: {reason}")),
            );
        } else if rule.points == 0 && summary.chunks > 0 && !rule.is_alert {
            diagnostics.push(Level::Warning.diagnostic(format!("{name} gave no points")));
        }
    }
    diagnostics.extend(summary.refusal.clone().map(|refusal| Level::Error.diagnostic(refusal)));
    // This comes last, where it is hardest to miss.
    diagnostics.extend(summary.import_message.clone().map(|warning| Level::Warning.diagnostic(warning)));
    diagnostics
}

/// The samples that the format cannot hold.
fn left_out(summary: &Summary, format: &str) -> Vec<Diagnostic> {
    let is_json_lines = format == Format::JsonLines.name();
    let unless_lossless = |what: String| {
        Message::naming(what + ", which VictoriaMetrics cannot import; ", Setting::Lossless)
            .and(" keeps them")
    };
    let mut diagnostics = Vec::new();
    let markers = format!("left out {} staleness markers", summary.markers_left_out);
    if is_json_lines && summary.markers_left_out + summary.nans_left_out > 0 {
        let what = format!("{markers} and {} NaN values", summary.nans_left_out);
        diagnostics.push(Level::Note.diagnostic(unless_lossless(what)));
    } else if summary.markers_left_out > 0 {
        diagnostics.push(Level::Note.diagnostic(format!("{markers}, which {format} cannot hold")));
    }
    if summary.histograms_left_out > 0 {
        let what = format!("the files leave out {} native histograms", summary.histograms_left_out);
        diagnostics.push(Level::Warning.diagnostic(if is_json_lines {
            unless_lossless(what)
        } else {
            format!("{what}, which {format} cannot hold; parquet, arrow, tsdb and remote write take them")
                .into()
        }));
    }
    diagnostics
}
