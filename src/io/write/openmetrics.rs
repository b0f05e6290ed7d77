//! OpenMetrics text, which `promtool tsdb create-blocks-from openmetrics` imports.

use std::io::{self, Write};

use windrow_kernels::pointwise::format_compact;

use super::encoder::Encoder;
use super::rows::OutputRow;
use crate::atomic::OUTPUT;
use crate::error::{Error, Message, Result, Setting};
use crate::labels::METRIC_NAME;
use crate::time::format_seconds;

/// Fails if one of `rows` has no metric name.
pub(super) fn expect_names(rows: &[OutputRow<'_>]) -> Result<()> {
    if rows.iter().all(|row| row.label(METRIC_NAME).is_some()) {
        return Ok(());
    }
    let reason = "OpenMetrics needs a name for every series; give one with ";
    Err(Error::hinted_input(OUTPUT, Message::naming(reason, Setting::OutputName)))
}

/// The format wants the series of a metric together, so a metric may go on only in the very next batch.
pub(super) struct OpenMetrics<'a> {
    out: &'a mut dyn Write,
    last_name: String,
}

impl<'a> OpenMetrics<'a> {
    pub(super) fn begin(out: &'a mut dyn Write) -> Self {
        Self { out, last_name: String::new() }
    }

    fn write_series(&mut self, name: &str, row: &OutputRow<'_>) -> io::Result<()> {
        // Other names go between the braces, as Prometheus 3 has it.
        let is_bare = is_identifier(&name.replace(':', "_"));
        let (bare_name, quoted_name) = if is_bare { (name, None) } else { ("", Some(quoted(name))) };
        if self.last_name != name {
            writeln!(self.out, "# TYPE {} unknown", quoted_name.as_deref().unwrap_or(name))?;
            name.clone_into(&mut self.last_name);
        }
        let labels = row.labels.iter().filter(|&&(name, _)| name != METRIC_NAME).map(|&(name, value)| {
            format!("{}={}", if is_identifier(name) { name.to_owned() } else { quoted(name) }, quoted(value))
        });
        let labels = quoted_name.into_iter().chain(labels).collect::<Vec<_>>().join(",");
        let series = if labels.is_empty() { name.to_owned() } else { format!("{bare_name}{{{labels}}}") };
        for (time, value) in row.live_floats() {
            writeln!(self.out, "{series} {} {}", format_compact(value), format_seconds(time))?;
        }
        Ok(())
    }
}

impl Encoder for OpenMetrics<'_> {
    fn write(&mut self, rows: &[OutputRow<'_>]) -> io::Result<()> {
        let mut named: Vec<_> =
            rows.iter().map(|row| (row.label(METRIC_NAME).unwrap_or_default(), row)).collect();
        named.sort_by_key(|&(name, _)| name);
        for (name, row) in named {
            self.write_series(name, row)?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.out.write_all(b"# EOF\n")
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
