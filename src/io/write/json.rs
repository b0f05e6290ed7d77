//! The body of Prometheus's `/api/v1/query_range`, on one line.

use std::collections::BTreeMap;
use std::io::{Result, Write};

use windrow_kernels::pointwise::format_plain;

use crate::series::Matrix;
use crate::time::format_seconds;

pub(super) fn write(matrix: &Matrix, out: &mut dyn Write) -> Result<()> {
    let times: Vec<String> = matrix
        .grid()
        .times()
        .take(if matrix.is_empty() { 0 } else { usize::MAX })
        .map(format_seconds)
        .collect();
    out.write_all(br#"{"status":"success","data":{"resultType":"matrix","result":["#)?;
    for (nth, (labels, points)) in matrix.iter().enumerate() {
        write!(out, r#"{}{{"metric":"#, comma(nth))?;
        serde_json::to_writer(&mut *out, &labels.iter().collect::<BTreeMap<_, _>>())?;
        out.write_all(br#","values":["#)?;
        for (nth, (point, value)) in points.present().enumerate() {
            write!(out, r#"{}[{},"{}"]"#, comma(nth), times[point], format_plain(value))?;
        }
        out.write_all(b"]}")?;
    }
    out.write_all(b"]}}\n")
}

fn comma(nth: usize) -> &'static str {
    if nth == 0 { "" } else { "," }
}
