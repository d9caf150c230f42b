//! How these functions tell the state machine where to go.

use std::collections::BTreeSet;

use serde::Serialize;
use stepback_core::Context;
use stepback_ledger::{Direction, Header, Phase};
use stepback_model::change::Change;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::ids::LockKey;
use stepback_model::names::Names;
use stepback_model::plan::Jobs;
use stepback_model::report::Report;

/// Where the state machine goes next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Destination {
    /// Replace the tags in the request by ids.
    Find,
    Resolve,
    Lock,
    /// Read the alarms, and plan again.
    Alarms,
    /// Go on with the read that needs several calls, and plan again.
    ReadOn,
    Approval,
    /// Run the checks of `require`, and plan again.
    Require,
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

/// A function's answer to its state machine. Every field is always there, because an expression that finds nothing fails the execution.
#[derive(Debug, Default, Serialize)]
pub struct Next {
    pub(crate) next: Destination,
    pub(crate) keys: BTreeSet<LockKey>,
    pub(crate) jobs: Jobs,
    /// The states that have something to undo.
    pub(crate) touched: BTreeSet<String>,
    /// The result, for a change that ends with its planning.
    pub(crate) verdict: Option<Report>,
    /// How long a person has to approve.
    pub(crate) seconds: u32,
    /// For whoever follows the execution's history: the names of the resources that the jobs mention.
    pub(crate) names: Names,
}

impl Next {
    pub fn to(next: Destination) -> Self {
        Self { next, ..Self::default() }
    }

    /// Begins to plan the change.
    pub fn planning(cx: &Context, change: &Change) -> Self {
        let has_tags = !cx.workflows.selectors(&change.request).is_empty();
        Self::to(if has_tags { Destination::Find } else { Destination::Resolve })
    }

    /// How long a person has to approve.
    pub fn seconds(&self) -> u32 {
        self.seconds
    }

    /// Ends the change with this result.
    pub fn verdict(report: Report) -> Self {
        Self { verdict: Some(report), ..Self::to(Destination::Close) }
    }

    /// Adds the names of the resources that its result mentions, if it has a result.
    #[must_use]
    pub fn with_names(mut self, known: &Names) -> Self {
        self.verdict.iter_mut().for_each(|report| report.add_names(known));
        self
    }

    /// Carries on with the saved plan, in the direction that the header says.
    pub async fn proceed(cx: &Context, header: &Header) -> Result<Self> {
        // An undo finds its subject's plan in the ledger even before it has checked the account.
        if header.phase == Phase::Planning {
            let message = format!("Change `{}` is still being planned, so none of its steps may run", header.id);
            return Err(Error::new(Kind::Failed, "StepOutOfOrder", message));
        }
        let plan = cx.ledger.plan(header.subject()).await?;
        let jobs = cx.workflows.machine(&header.workflow).jobs(&plan);
        Ok(match header.direction {
            Direction::Forward => Self { jobs, names: plan.names, ..Self::to(Destination::Forward) },
            Direction::Backward => Self {
                jobs,
                names: plan.names,
                touched: cx.ledger.journal(header.subject()).await?.touched_states(),
                ..Self::to(Destination::Undo)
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

/// The answer of a function that gives an execution its change, or ends the execution at once.
#[derive(Serialize)]
pub struct Opened {
    change: Option<Change>,
    #[serde(flatten)]
    next: Next,
    #[serde(flatten)]
    ended: Ended,
}

impl Opened {
    pub(crate) fn going_on(change: Change, next: Next) -> Self {
        Self { change: Some(change), next, ended: Ended::default() }
    }

    /// The change, unless it has been refused or has ended.
    pub(crate) fn admitted(&self) -> Option<&Change> {
        self.change.as_ref().filter(|_| self.next.verdict.is_none())
    }

    /// Ends the execution with a result that is not published.
    pub(crate) fn quiet(report: Report) -> Self {
        Self::ended(Ended::quiet(report))
    }

    pub(crate) fn ended(ended: Ended) -> Self {
        Self { change: None, next: Next::to(Destination::End), ended }
    }
}
