//! What a user should know of a backfill that has ended.

use super::remark::{Level, Remark};
use crate::backfill::Summary;
use crate::error::{Message, Setting};
use crate::io::Format;

/// What a backfill left out, and what failed. `format` is the name of its output's format.
pub fn backfill_remarks(summary: &Summary, format: &str) -> Vec<Remark> {
    let mut remarks = left_out(summary, format);
    if summary.conflicts > 0 {
        remarks.push(Level::Warning.remark(format!(
            "dropped {} values for which an earlier rule has another at the same series and time",
            summary.conflicts
        )));
    }
    if summary.doubtful_requests > 0 {
        remarks.push(Level::Warning.remark(format!(
            "{} repeated requests were refused as out of order; if their first try was lost, so are their samples",
            summary.doubtful_requests
        )));
    }
    for rule in &summary.rules {
        let name = format!("{}, group {:?}, rule {:?}", rule.file, rule.group, rule.record);
        if let Some(reason) = &rule.failure {
            let count = rule.failed_evaluations;
            remarks
                .push(Level::Error.remark(format!("{name} failed at {count} of its evaluations: {reason}")));
        } else if rule.points == 0 && summary.chunks > 0 && !rule.is_alert {
            remarks.push(Level::Warning.remark(format!("{name} gave no points")));
        }
    }
    remarks.extend(summary.refusal.clone().map(|refusal| Level::Error.remark(refusal)));
    // This comes last, where it is hardest to miss.
    remarks.extend(summary.import_message.clone().map(|warning| Level::Warning.remark(warning)));
    remarks
}

/// The samples that the format cannot hold.
fn left_out(summary: &Summary, format: &str) -> Vec<Remark> {
    let is_json_lines = format == Format::JsonLines.name();
    let unless_lossless = |what: String| {
        Message::naming(what + ", which VictoriaMetrics cannot import; ", Setting::Lossless)
            .and(" keeps them")
    };
    let mut remarks = Vec::new();
    let markers = format!("left out {} staleness markers", summary.markers_left_out);
    if is_json_lines && summary.markers_left_out + summary.nans_left_out > 0 {
        let what = format!("{markers} and {} NaN values", summary.nans_left_out);
        remarks.push(Level::Note.remark(unless_lossless(what)));
    } else if summary.markers_left_out > 0 {
        remarks.push(Level::Note.remark(format!("{markers}, which {format} cannot hold")));
    }
    if summary.histograms_left_out > 0 {
        let what = format!("the files leave out {} native histograms", summary.histograms_left_out);
        remarks.push(Level::Warning.remark(if is_json_lines {
            unless_lossless(what)
        } else {
            format!("{what}, which {format} cannot hold; parquet, arrow, tsdb and remote write take them")
                .into()
        }));
    }
    remarks
}
