//! The physical operators of a query.
//!
//! | Module | Job |
//! |---|---|
//! | `pack` | [`PackExec`]: from rows in any order to pieces of series, which DataFusion can sort |
//! | `operator`, `spec` | [`QueryExec`]: one stage of a query, as DataFusion sees it |
//! | `run`, `thread` | Running one partition of that stage, on a thread that may block |
//! | `source`, `reading` | Its inputs as series |
//! | `messages`, `report` | What stages send each other |

mod messages;
mod operator;
mod pack;
mod reading;
mod report;
mod run;
mod source;
mod spec;
mod thread;

pub(crate) use operator::QueryExec;
pub(crate) use pack::PackExec;
pub(crate) use reading::Reading;
pub(crate) use spec::Spec;
pub(super) use spec::{Input, Stage};
