//! ASAPPlanner's plan files, wire versions 15 and 16.
//!
//! The planner changes its format without raising the version, so everything is dispatched on the
//! names found, and an unknown one is refused by name.

mod expression;
mod file;
mod filter;
mod items;
mod json;
mod measure;
mod output;
mod samples;
mod summary;
mod translator;
mod values;

use serde_json::Value;

use self::file::{File, PlannerNode};
use self::json::{JsonField, unsupported};
use self::output::NodeOutput;
use self::translator::PlannerTranslator;
use crate::error::{Error, Result};
use crate::plan::{NodeLinks, Plan, Refresh, dependency_order, malformed, wire_version};

impl Plan {
    /// Compiles one of ASAPPlanner's plan files. Its DAG is translated; the query texts only
    /// describe it.
    ///
    /// # Errors
    ///
    /// [`Error::Plan`] if the file is malformed or its DAG is not valid, [`Error::Unsupported`] for a wire
    /// version other than 15 and 16 or for a feature that has no translation, and [`Error::Limit`] if it
    /// passes one of the [`limits`](crate::limits).
    pub fn from_planner_json(json: &str) -> Result<Self> {
        match wire_version(json)? {
            Some(15 | 16) => {}
            Some(version) => return Err(Error::Unsupported(format!("ASAPPlanner wire version {version}"))),
            None => {
                return Err(Error::Unsupported(
                    "an ASAPPlanner plan without `wire_version` (version 10 or older)".to_owned(),
                ));
            }
        }
        let File { dag, query_texts, .. } = serde_json::from_str(json).map_err(malformed)?;
        if !dag.scalar_roots.is_empty() {
            return Err(Error::Unsupported("`scalar_roots`".to_owned()));
        }
        if dag.roots.len() != query_texts.len() {
            return Err(Error::plan(
                None,
                format!("it has {} roots but {} query texts", dag.roots.len(), query_texts.len()),
            ));
        }
        let links: Vec<NodeLinks> =
            dag.nodes.iter().map(|node| NodeLinks { id: node.id, input_ids: node.inputs() }).collect();
        let mut translator = PlannerTranslator::new();
        for index in dependency_order(&links)? {
            let node = &dag.nodes[index];
            let output = translator.translate(node).map_err(|error| match error {
                Error::Plan { reason, .. } => Error::plan(node.id, reason),
                _ => error,
            })?;
            translator.record(node, output);
        }
        for (&root, text) in dag.roots.iter().zip(query_texts) {
            let node = translator.vector_of(JsonField::new(&Value::from(root), "roots"))?;
            translator.builder.add_root(text, node);
        }
        translator.builder.build()
    }

    /// Reads a plan file of ours or of ASAPPlanner's, told apart by their content.
    ///
    /// ```
    /// use windrow::{Dialect, Plan};
    ///
    /// let file = Plan::compile(Dialect::PromQl, ["sum(up)"])?.to_json();
    /// assert_eq!(Plan::from_any_json(&file)?.query_texts(), ["sum(up)"]);
    /// # Ok::<(), windrow::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`from_json`](Self::from_json) or [`from_planner_json`](Self::from_planner_json).
    pub fn from_any_json(json: &str) -> Result<Self> {
        let document: Value = serde_json::from_str(json).map_err(malformed)?;
        let is_planners =
            document["dag"].get("edges").is_some() || document["dag"].get("schema_version").is_some();
        if is_planners { Self::from_planner_json(json) } else { Self::from_json(json) }
    }
}

impl<'a> PlannerTranslator<'a> {
    fn translate(&mut self, node: &'a PlannerNode) -> Result<NodeOutput> {
        let (name, operator) = node.operator()?;
        let output = match name {
            "Scan" => self.scan(operator),
            "TimeShift" => self.time_shift(operator),
            "TimeRange" => self.time_range(operator, operator.get("child")?),
            // Reading only the narrowest level covers the same samples.
            "TimeRangeCover" => self.time_range(
                operator,
                operator.get("levels")?.items()?.pop().ok_or_else(|| operator.invalid())?,
            ),
            // Compressed samples are the samples of their scan.
            "DecodeSamplesInRange" => self.time_range(operator, operator.get("child")?),
            "PromqlVectorFromScalar" => self.vector_from_scalar(node, operator),
            "PromqlRelabel" => self.relabel(operator),
            "PromqlSubquery" => self.subquery(operator),
            "SummaryAgg" => self.summary(node, operator),
            "SummaryTumblingWindowChain" | "PaneChain" => self.chain(node, operator),
            "SummaryMergeWindows" => self.wider_chain(node, operator),
            "SummaryMerge" => self.merge(operator),
            "FinalizeExactAccumulator" => self.finalize(operator),
            "SummaryEstimate" => self.estimate(operator),
            "Aggregate" => self.aggregate(operator),
            "BinaryOp" => self.binary(operator),
            "Project" => self.project(node, operator),
            "Filter" => self.filter(operator),
            "Sort" => self.sort(operator),
            "Limit" => self.limit(operator),
            _ => Err(unsupported("operator", name)),
        }?;
        if node.is_stored()
            && let NodeOutput::Values(vector) = output
        {
            let view = &mut self.builder.nodes[vector];
            view.refresh = Some(Refresh::OnFirstRead);
            view.retention_ms = view.retention_ms.max(node.retention_ms);
        }
        Ok(output)
    }
}
