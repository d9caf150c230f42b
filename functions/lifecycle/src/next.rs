//! How these functions tell the state machine where to go.

use std::collections::BTreeSet;

use serde::Serialize;
use stepback_action::Context;
use stepback_ledger::{Direction, Head};
use stepback_model::error::Result;
use stepback_model::ids::LockKey;
use stepback_model::plan::Jobs;
use stepback_model::report::Report;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Resolve,
    Lock,
    /// Read the alarms, and plan again.
    Alarms,
    /// Go on with the search of the hosted zones, and plan again.
    Dns,
    Approval,
    /// The undo of a held change has been checked. Open now turns it round.
    Reopen,
    Forward,
    Undo,
    /// Wait for a dead execution's last function to end, then decide.
    Recover,
    #[default]
    Close,
    /// The result is ready.
    End,
}

/// Every field is always there, because an expression that finds nothing fails the execution.
#[derive(Debug, Default, Serialize)]
pub struct Next {
    pub(crate) next: Stage,
    pub(crate) keys: BTreeSet<LockKey>,
    pub(crate) jobs: Jobs,
    /// The states that have something to undo.
    pub(crate) touched: BTreeSet<String>,
    /// The result, for a change that ends with its planning.
    pub(crate) verdict: Option<Report>,
    /// How long a person has to approve.
    pub(crate) seconds: u32,
}

impl Next {
    pub fn to(next: Stage) -> Self {
        Self { next, ..Self::default() }
    }

    pub(crate) fn verdict(report: Report) -> Self {
        Self { verdict: Some(report), ..Self::to(Stage::Close) }
    }

    /// Carries on with the saved plan, in the direction that the head says.
    pub(crate) async fn proceed(cx: &Context, head: &Head) -> Result<Self> {
        let jobs = cx.ledger.plan(head.subject()).await?.jobs();
        Ok(match head.direction {
            Direction::Forward => Self { jobs, ..Self::to(Stage::Forward) },
            Direction::Backward => Self {
                jobs,
                touched: cx.ledger.journal(head.subject()).await?.touched_states(),
                ..Self::to(Stage::Undo)
            },
        })
    }
}

/// A result as the execution gives it, and as it is published.
#[derive(Debug, Default, Serialize)]
pub struct Ended {
    pub(crate) report: Option<Report>,
    pub(crate) event: Option<Report>,
}

impl Ended {
    pub fn published(report: Report) -> Self {
        let report = report.fitted();
        Self { event: Some(report.clone()), report: Some(report) }
    }

    pub fn quiet(report: Report) -> Self {
        Self { report: Some(report.fitted()), event: None }
    }
}
