//! Building a plan node by node.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use windrow_kernels::pointwise::{Math, Operator};
use windrow_kernels::{Dialect, Function};

use super::functions::HistogramFunction;
use super::handles::{NodeHandle, Operand, Panes, Scalar, Scan, Segment, Vector};
use super::index::{ByNode, NodeIndex};
use super::key::NodeKey;
use super::node::{Node, NodeKind, reachable};
use super::op::{Aggregate, Binary, Finish, Histogram, Op, Rollup};
use super::{Aggregation, Duration, Float, Matching, Plan, Refresh, Selection, StateKind, reach, validate};
use crate::error::{Error, Result};
use crate::labels::{Grouping, Matcher, PatternBudget};
use crate::limits;

/// Prometheus's default evaluation interval, which is the step of a subquery that names none.
const DEFAULT_SUBQUERY_STEP_MS: i64 = 60_000;

/// Builds a [`Plan`]. Equal nodes become one, so queries share whatever they have in common.
///
/// The methods here cover the common nodes, and [`expression`](Self::expression) adds any from query text.
/// That is the only way to functions that take a string or build labels, such as `count_values`.
///
/// Each node is checked as it is added, and one that is not valid is an [`Error::Plan`]. Any method that adds
/// a node also fails with [`Error::Limit`] once the plan has [`MAX_NODES`](crate::limits::MAX_NODES). A
/// node of another builder is an [`Error::Plan`] too, unless this builder has it as well, as a clone does.
///
/// ```
/// use windrow::plan::{Aggregation, PlanBuilder, Selection};
/// use windrow::{Dialect, Function, Grouping, Matcher};
///
/// let mut builder = PlanBuilder::new(Dialect::PromQl);
/// let scan = builder.scan([Matcher::metric("m")])?;
/// let rate = builder.rollup(Function::Rate, scan, Selection::window_ms(300_000), &[])?;
/// let sum = builder.aggregate(Aggregation::Sum, Grouping::by(["job"]), rate, None)?;
/// builder.root("sum by (job) (rate(m[5m]))", sum);
/// let plan = builder.build()?;
/// # Ok::<(), windrow::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PlanBuilder {
    pub(crate) dialect: Dialect,
    pub(crate) lookback_ms: i64,
    pub(crate) subquery_step_ms: i64,
    pub(crate) takes_any_result_type: bool,
    pub(crate) nodes: ByNode<Node>,
    pub(crate) kinds: ByNode<NodeKind>,
    /// The position of each node that may be shared.
    known: HashMap<NodeKey, NodeIndex>,
    /// The fingerprint of each node, for its [`NodeHandle`].
    fingerprints: ByNode<u64>,
    /// Why [`build`](Self::build) must fail: a method that returns no error was given a foreign node.
    misuse: Option<&'static str>,
    roots: Vec<NodeIndex>,
    query_texts: Vec<String>,
    pub(crate) patterns: PatternBudget,
}

impl PlanBuilder {
    /// An empty plan, whose nodes will follow the rules of `dialect`.
    pub fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            lookback_ms: reach::DEFAULT_LOOKBACK_MS,
            subquery_step_ms: DEFAULT_SUBQUERY_STEP_MS,
            takes_any_result_type: false,
            nodes: ByNode::new(),
            kinds: ByNode::new(),
            known: HashMap::new(),
            fingerprints: ByNode::new(),
            misuse: None,
            roots: Vec::new(),
            query_texts: Vec::new(),
            patterns: PatternBudget::default(),
        }
    }

    /// How old a sample PromQL's instant selectors accept, in query text. Five minutes by default.
    #[must_use]
    pub fn lookback_ms(self, lookback_ms: i64) -> Self {
        Self { lookback_ms, ..self }
    }

    /// The step of a PromQL subquery that names none. One minute by default.
    #[must_use]
    pub fn subquery_step_ms(self, subquery_step_ms: i64) -> Self {
        Self { subquery_step_ms, ..self }
    }

    /// Also accepts a range or a string as a whole PromQL query, as Prometheus does in an instant query.
    ///
    /// Such a result has no series on a grid, so the host must look at
    /// [`Matrix::as_range`](crate::Matrix::as_range) and [`Matrix::as_text`](crate::Matrix::as_text). That is
    /// why it is off by default.
    ///
    /// ```
    /// use windrow::plan::PlanBuilder;
    /// use windrow::{Dialect, Executor, SeriesSet, TimeUnit};
    ///
    /// let mut series = SeriesSet::builder(TimeUnit::Milliseconds);
    /// let up = series.series([("__name__", "up")])?;
    /// series.extend(up, &[10_000, 40_000, 70_000], &[1.0, 0.0, 1.0])?;
    ///
    /// let mut builder = PlanBuilder::new(Dialect::PromQl).any_result_type(true);
    /// builder.query("up[1m]")?;
    /// let answer = Executor::new().run_instant(&builder.build()?, &series.build()?, 75_000)?;
    /// assert_eq!(answer.results()[0].as_range().unwrap().sample_count(), 2);
    /// # Ok::<(), windrow::Error>(())
    /// ```
    #[must_use]
    pub fn any_result_type(self, takes_any_result_type: bool) -> Self {
        Self { takes_any_result_type, ..self }
    }

    /// The raw samples of the series that pass all `matchers`.
    ///
    /// # Errors
    ///
    /// If every matcher passes the empty string and the dialect does not allow that, or the plan is full.
    pub fn scan(&mut self, matchers: impl IntoIterator<Item = Matcher>) -> Result<Scan> {
        self.add_for_host(Op::scan(matchers)).map(Scan)
    }

    /// A constant.
    ///
    /// # Errors
    ///
    /// If the plan is full: it has [`MAX_NODES`](crate::limits::MAX_NODES).
    pub fn number(&mut self, value: f64) -> Result<Scalar> {
        self.add_for_host(Op::Number(Float(value))).map(Scalar)
    }

    /// A function of each series' windows. For PromQL's instant selector, the window is the lookback.
    ///
    /// # Errors
    ///
    /// If the dialect lacks `function`, `selection` or `parameters` do not suit it, or the plan is full.
    pub fn rollup(
        &mut self,
        function: Function,
        input: Scan,
        selection: Selection,
        parameters: &[Scalar],
    ) -> Result<Vector> {
        let rollup = Rollup::new(function, self.position(input.0)?, selection, self.positions(parameters)?);
        self.add_for_host(Op::Rollup(rollup)).map(Vector)
    }

    /// A [`rollup`](Self::rollup) over the points of `input`, which is evaluated at the multiples of
    /// `step_ms`.
    ///
    /// # Errors
    ///
    /// As for [`rollup`](Self::rollup), or if `step_ms` is not positive, or `selection` is anchored or
    /// smoothed.
    pub fn subquery(
        &mut self,
        function: Function,
        input: Vector,
        step_ms: i64,
        selection: Selection,
        parameters: &[Scalar],
    ) -> Result<Vector> {
        let selection = Selection { step: Some(Duration::Fixed(step_ms)), ..selection };
        let rollup = Rollup::new(function, self.position(input.0)?, selection, self.positions(parameters)?);
        self.add_for_host(Op::Rollup(rollup)).map(Vector)
    }

    /// An aggregation across series. `parameter` is the number of `quantile`, `topk` and the like.
    ///
    /// # Errors
    ///
    /// If the dialect lacks `function`, `parameter` does not suit it, it needs a label name, or the plan is
    /// full.
    pub fn aggregate(
        &mut self,
        function: Aggregation,
        grouping: Grouping,
        input: Vector,
        parameter: Option<Scalar>,
    ) -> Result<Vector> {
        let mut aggregate = Aggregate::new(function, self.position(input.0)?, grouping);
        if let Some(Scalar(parameter)) = parameter {
            aggregate.parameter = Some(self.position(parameter)?);
        }
        self.add_for_host(Op::Aggregate(aggregate)).map(Vector)
    }

    /// Arithmetic, or a comparison that filters. At least one side must be a vector.
    ///
    /// # Errors
    ///
    /// If the operator or `matching` does not suit the operands or the dialect, or the plan is full.
    pub fn binary(
        &mut self,
        operator: Operator,
        left: impl Into<Operand>,
        right: impl Into<Operand>,
        matching: Matching,
    ) -> Result<Vector> {
        let left = self.position(left.into().0)?;
        let right = self.position(right.into().0)?;
        let node = self.add_for_host(Op::Binary(Binary::new(operator, left, right, matching)))?;
        self.to_vector(Operand(node))
    }

    /// A function of each value.
    ///
    /// # Errors
    ///
    /// If `function` or the number of `parameters` is wrong for the dialect, or the plan is full.
    pub fn map(&mut self, function: Math, input: Vector, parameters: &[Scalar]) -> Result<Vector> {
        let input = self.position(input.0)?;
        let parameters = self.positions(parameters)?;
        self.add_for_host(Op::Map { function, input, parameters, keep_name: false }).map(Vector)
    }

    /// A quantile of native or classic histograms.
    ///
    /// # Errors
    ///
    /// If an operand is no node of this builder, or the plan is full.
    pub fn histogram_quantile(&mut self, quantile: Scalar, input: Vector) -> Result<Vector> {
        let function = HistogramFunction::Quantile;
        let input = self.position(input.0)?;
        let parameters = self.positions(&[quantile])?;
        self.add_for_host(Op::Histogram(Histogram { function, input, parameters, label: None })).map(Vector)
    }

    /// `operand` itself if it is a vector, else as one series without labels.
    ///
    /// # Errors
    ///
    /// If `operand` is neither a scalar nor a vector of this builder, or the plan is full.
    pub fn to_vector(&mut self, operand: Operand) -> Result<Vector> {
        let input = self.position(operand.0)?;
        match self.kinds[input] {
            NodeKind::Vector => Ok(Vector(operand.0)),
            _ => self.add_for_host(Op::ToVector { input }).map(Vector),
        }
    }

    /// `operand` itself if it is a scalar, else the value of its only series, as `scalar` gives it.
    ///
    /// # Errors
    ///
    /// If `operand` is neither a scalar nor a vector of this builder, or the plan is full.
    pub fn to_scalar(&mut self, operand: Operand) -> Result<Scalar> {
        let input = self.position(operand.0)?;
        match self.kinds[input] {
            NodeKind::Scalar => Ok(Scalar(operand.0)),
            _ => self.add_for_host(Op::ToScalar { input, exactly_one: false }).map(Scalar),
        }
    }

    /// A view of tumbling panes, anchored at the epoch.
    ///
    /// # Errors
    ///
    /// If `width_ms` is not positive, a sketch's parameter is out of range, or the plan is full.
    pub fn panes(&mut self, input: Scan, state: StateKind, width_ms: i64, refresh: Refresh) -> Result<Panes> {
        let input = self.position(input.0)?;
        let panes = self.add_shared(Op::Panes { input, state, width_ms }, Some(refresh))?;
        Ok(Panes(self.handle(panes)))
    }

    /// The state of `(T − offset − window, T − offset]`, built from raw samples at query time.
    ///
    /// # Errors
    ///
    /// If `window_ms` is not positive or overflows with the offset, a sketch's parameter is out of range, or
    /// the plan is full.
    pub fn segment(
        &mut self,
        input: Scan,
        state: StateKind,
        window_ms: i64,
        offset_ms: i64,
    ) -> Result<Segment> {
        let input = self.position(input.0)?;
        self.add_for_host(Op::Segment { input, state, window_ms, offset_ms }).map(Segment)
    }

    /// A [`segment`](Self::segment) that is merged from panes, and so reads no raw samples.
    ///
    /// # Errors
    ///
    /// As for [`segment`](Self::segment), or if the panes' width does not divide the window and the offset.
    pub fn merge_panes(&mut self, input: Panes, window_ms: i64, offset_ms: i64) -> Result<Segment> {
        let input = self.position(input.0)?;
        let Op::Panes { state, .. } = self.nodes[input].op else {
            return Err(Error::plan(None, "the panes are not from this builder"));
        };
        self.add_for_host(Op::Segment { input, state, window_ms, offset_ms }).map(Segment)
    }

    /// A PromQL range function of the window that `segments` cover. They must abut, oldest first.
    ///
    /// # Errors
    ///
    /// If there is no segment, the segments do not abut or differ in their scan or state, that state does not
    /// answer `function`, the number of `parameters` is wrong, the dialect is not PromQL, or the plan is
    /// full.
    pub fn finish_segments(
        &mut self,
        function: Function,
        segments: &[Segment],
        parameters: &[Scalar],
    ) -> Result<Vector> {
        let segments = segments.iter().map(|segment| self.position(segment.0)).collect::<Result<_>>()?;
        let parameters = self.positions(parameters)?;
        self.add_for_host(Op::Finish(Finish { function, segments, parameters, grouping: None })).map(Vector)
    }

    /// Makes `node` a view that keeps its results from when they are first read.
    pub fn materialize(&mut self, node: Vector) {
        match self.position(node.0) {
            Ok(position) => self.nodes[position].refresh = Some(Refresh::OnFirstRead),
            Err(_) => self.misuse = Some("a view is not from this builder"),
        }
    }

    /// Keeps panes for at least `retention_ms`. By default a view keeps just what its readers reach.
    pub fn retain(&mut self, panes: Panes, retention_ms: i64) {
        match self.position(panes.0) {
            Ok(position) => self.nodes[position].keep_for(retention_ms),
            Err(_) => self.misuse = Some("the panes are not from this builder"),
        }
    }

    /// Adds a query that `node` answers. `text` only describes it.
    pub fn root(&mut self, text: impl Into<String>, node: impl Into<Operand>) {
        match self.position(node.into().0) {
            Ok(position) => self.add_root(text.into(), position),
            Err(_) => self.misuse = Some("a root is not from this builder"),
        }
    }

    /// Drops the nodes that no query needs, and gives each view its retention.
    ///
    /// # Errors
    ///
    /// [`Error::Plan`] if a root or a view is not from this builder, or a view would be read arbitrarily far
    /// back.
    /// [`Error::Limit`] if `@` with a computed time is nested too deeply.
    pub fn build(self) -> Result<Plan> {
        if let Some(reason) = self.misuse {
            return Err(Error::plan(None, reason));
        }
        let is_needed = reachable(&self.nodes, &self.roots);
        let mut nodes = ByNode::new();
        let mut moved_to = ByNode::new();
        for (mut node, is_needed) in self.nodes.into_iter().zip(is_needed) {
            moved_to.push(nodes.next_id());
            if is_needed {
                node.op.renumber_inputs(|input| moved_to[input]);
                node.id = nodes.len();
                nodes.push(node);
            }
        }
        let roots: Vec<NodeIndex> = self.roots.iter().map(|&root| moved_to[root]).collect();
        for (reach, node) in reach::query_time_reach(&nodes, &roots).into_iter().zip(nodes.iter_mut()) {
            if node.refresh.is_some() {
                node.keep_for(reach.and_then(reach::Reach::ms).unwrap_or(0));
            }
        }
        Plan::new(nodes, roots, self.query_texts)
    }

    pub(crate) fn handle(&self, position: NodeIndex) -> NodeHandle {
        NodeHandle { position, fingerprint: self.fingerprints[position] }
    }

    /// The position of a node that a host names. It fails if this builder has no such node.
    fn position(&self, handle: NodeHandle) -> Result<NodeIndex> {
        if self.fingerprints.get(handle.position) != Some(&handle.fingerprint) {
            return Err(Error::plan(None, "an input is not from this builder"));
        }
        Ok(handle.position)
    }

    fn positions(&self, scalars: &[Scalar]) -> Result<Vec<NodeIndex>> {
        scalars.iter().map(|scalar| self.position(scalar.0)).collect()
    }

    fn add_for_host(&mut self, op: Op) -> Result<NodeHandle> {
        let position = self.add(op)?;
        Ok(self.handle(position))
    }

    /// The position of the node that computes `op`, which is added unless an equal one exists.
    pub(crate) fn add(&mut self, op: Op) -> Result<NodeIndex> {
        self.add_shared(op, None)
    }

    /// [`root`](Self::root) for the node at `position`.
    pub(crate) fn add_root(&mut self, text: String, position: NodeIndex) {
        self.roots.push(position);
        self.query_texts.push(text);
    }

    /// Adds a node that is shared with no equal one, whether that was added before or is added
    /// later. Two scans that are apart can be read over different times.
    #[cfg(feature = "backfill")]
    pub(crate) fn add_distinct(&mut self, op: Op) -> Result<NodeIndex> {
        self.push(&NodeKey::new(self.dialect, None, &op), op, None)
    }

    /// [`add`](Self::add) for a node that is a view if it has a `refresh`.
    pub(crate) fn add_shared(&mut self, op: Op, refresh: Option<Refresh>) -> Result<NodeIndex> {
        let key = NodeKey::new(self.dialect, refresh, &op);
        if let Some(&position) = self.known.get(&key) {
            return Ok(position);
        }
        let position = self.push(&key, op, refresh)?;
        self.known.insert(key, position);
        Ok(position)
    }

    /// Validates a node and appends it.
    fn push(&mut self, key: &NodeKey, op: Op, refresh: Option<Refresh>) -> Result<NodeIndex> {
        let id = self.nodes.len();
        limits::check("plan nodes", id + 1, limits::MAX_NODES)?;
        let node = Node::new(id, self.dialect, refresh, op);
        let kind =
            validate::kind_of(&node, &self.nodes, &self.kinds).map_err(|reason| Error::plan(None, reason))?;
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        for input in node.op.inputs() {
            self.fingerprints[input].hash(&mut hasher);
        }
        self.fingerprints.push(hasher.finish());
        self.kinds.push(kind);
        Ok(self.nodes.push(node))
    }
}
