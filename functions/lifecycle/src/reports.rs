//! The parts of a result that several functions fill in.

use stepback_core::Context;
use stepback_ledger::{Header, Phase};
use stepback_model::change::{Change, Failure};
use stepback_model::error::{Cause, Error, Kind, PLAN_CHANGED};
use stepback_model::ids::ChangeId;
use stepback_model::report::{Approval, Outcome, Report};
use stepback_model::request::RunOptions;

pub fn report(cx: &Context, change: &Change, outcome: Outcome) -> Report {
    Report {
        id: Some(change.id.clone()),
        workflow: Some(change.request.workflow.clone()),
        account: Some(change.account.clone()),
        region: Some(change.region.clone()),
        started_at: change.started_at,
        origin: change.request.common.options.origin.clone(),
        undoes: change.undoes.clone(),
        approval: change.approval.clone(),
        within: change.within().map(|within| within.transaction.clone()),
        ..Report::new(outcome, cx.settings.engine, cx.now())
    }
}

/// A command for this same engine, region and installation.
pub(crate) fn command(cx: &Context, verb: &str, id: &ChangeId, region: &str) -> String {
    cx.command(format_args!("{verb} {id}"), region)
}

/// Copies how the change has ended into its header, and the header's acts into the report.
pub fn note_end(header: &mut Header, report: &mut Report, failures: &[Failure]) {
    let rejections = failures.iter().filter_map(Failure::decision).map(|decision| decision.act());
    report.approval.iter().map(Approval::act).chain(rejections).for_each(|act| header.note(act));
    report.acts.clone_from(&header.acts);
    header.phase = if report.outcome == Outcome::Stuck { Phase::Stuck } else { Phase::Closed };
    header.outcome = Some(report.outcome);
    header.ended_at = Some(report.ended_at);
    header.cause.clone_from(&report.cause);
}

pub(crate) fn unexpected_plan(options: &RunOptions, digest: &str) -> Option<Error> {
    let expected = options.expect_plan.as_ref().filter(|expected| *expected != digest)?;
    let reason = Error::conflict(PLAN_CHANGED, format!("The plan is now `{digest}`, not the expected `{expected}`"));
    Some(reason.hint("The account or the request has changed: plan again, and review the difference"))
}

pub fn interruption(step: &str) -> Cause {
    let error =
        Error::new(Kind::Failed, "Interrupted", "The execution was stopped, timed out or died before the change ended");
    Cause { step: step.to_owned(), error: error.hint("Run the request again when it should go ahead") }
}
