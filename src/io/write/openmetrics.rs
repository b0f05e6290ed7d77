//! OpenMetrics text, which `promtool tsdb create-blocks-from openmetrics` imports.

use std::collections::BTreeMap;
use std::io::{self, Write};

use windrow_kernels::pointwise::format_compact;

use super::rows::Row;
use crate::atomic::OUTPUT;
use crate::error::{Error, Message, Result, Setting};
use crate::labels::METRIC_NAME;
use crate::time::format_seconds;

/// The series of each metric, which the format wants together.
type Families<'a> = BTreeMap<&'a str, Vec<&'a Row<'a>>>;

pub(super) fn families<'a>(rows: &'a [Row<'a>]) -> Result<Families<'a>> {
    let mut families = Families::new();
    for row in rows {
        let nameless = || {
            let reason = "OpenMetrics needs a name for every series; give one with ";
            Error::hinted_input(OUTPUT, Message::naming(reason, Setting::OutputName))
        };
        families.entry(row.label(METRIC_NAME).ok_or_else(nameless)?).or_default().push(row);
    }
    Ok(families)
}

pub(super) fn write(families: &Families<'_>, out: &mut dyn Write) -> io::Result<()> {
    for (&name, rows) in families {
        // Other names go between the braces, as Prometheus 3 has it.
        let is_bare = is_identifier(&name.replace(':', "_"));
        let (bare_name, quoted_name) = if is_bare { (name, None) } else { ("", Some(quoted(name))) };
        writeln!(out, "# TYPE {} unknown", quoted_name.as_deref().unwrap_or(name))?;
        for row in rows {
            let labels = row.labels.iter().filter(|label| label.0 != METRIC_NAME).map(|&(name, value)| {
                format!(
                    "{}={}",
                    if is_identifier(name) { name.to_owned() } else { quoted(name) },
                    quoted(value)
                )
            });
            let labels = quoted_name.iter().cloned().chain(labels).collect::<Vec<_>>().join(",");
            let series = if labels.is_empty() { name.to_owned() } else { format!("{bare_name}{{{labels}}}") };
            for (time, value) in row.live_floats() {
                writeln!(out, "{series} {} {}", format_compact(value), format_seconds(time))?;
            }
        }
    }
    out.write_all(b"# EOF\n")
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
