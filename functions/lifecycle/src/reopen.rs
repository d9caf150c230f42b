//! Executions that go on with an earlier change: undo, resume, abandon, stop and recover.

use std::collections::BTreeSet;

use stepback_ledger::{Direction, Ending, Head, Phase, Stored};
use stepback_model::change::Change;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::ids::ChangeId;
use stepback_model::planner::undo_view;
use stepback_model::report::{Decision, Outcome, Report};
use stepback_model::request::{RunOptions, Workflow, invalid};

use crate::next::{Ended, Next, Stage};
use crate::open::{Execution, Opened};
use crate::reports;
use crate::transaction::step_heads;

/// The head of the change, or the end of the execution.
async fn find(execution: &Execution<'_>, id: &ChangeId) -> Result<Result<Stored<Head>, Opened>> {
    Ok(match execution.cx.ledger.head(id).await? {
        Some(head) if head.workflow == execution.workflow => Ok(head),
        Some(head) => {
            let problem = invalid(
                format!("Change `{id}` belongs to workflow `{}`", head.workflow),
                "Start the state machine of that workflow",
            );
            Err(execution.turn_away(None, Outcome::Invalid, vec![problem]))
        }
        None => Err(refuse(
            execution,
            Error::new(Kind::NotFound, "NoSuchChange", format!("There is no change `{id}`"))
                .hint("`stepback list` shows the changes"),
        )),
    })
}

fn refuse(execution: &Execution<'_>, reason: Error) -> Opened {
    execution.turn_away(None, Outcome::Refused, vec![reason])
}

fn unchanged(execution: &Execution<'_>, warning: String) -> Opened {
    Opened::ended(Ended::quiet(Report { warnings: vec![warning], ..execution.report(None, Outcome::Unchanged) }))
}

async fn change_of(execution: &Execution<'_>, head: &Head) -> Result<Change> {
    Ok(Change {
        id: head.id.clone(),
        epoch: head.epoch,
        undoes: head.undoes.clone(),
        account: execution.account.clone(),
        region: execution.region.clone(),
        started_at: head.started_at,
        request: execution.cx.ledger.request(&head.id).await?,
        approval: head.approval.clone(),
    })
}

/// Raises the epoch, which fences off whoever worked on the change before.
async fn take_over(execution: &Execution<'_>, head: &mut Stored<Head>) -> Result<()> {
    head.epoch += 1;
    (head.owned_at, head.outage) = (execution.cx.now(), None);
    head.owner.clone_from(&execution.arn);
    head.engine = execution.cx.settings.engine;
    execution.cx.ledger.save_head(head).await
}

async fn go_on(execution: &Execution<'_>, head: &Head) -> Result<Opened> {
    Ok(Opened::going_on(change_of(execution, head).await?, Next::proceed(execution.cx, head).await?))
}

async fn revive(execution: &Execution<'_>, mut head: Stored<Head>) -> Result<Opened> {
    if let Some(reason) = execution.upgrade_in_the_way(head.within.is_some()).await? {
        return Ok(refuse(execution, reason));
    }
    let timeout = execution.cx.ledger.request(&head.id).await?.common.timeout;
    head.deadline = timeout.map(|timeout| timeout.after(execution.started_at));
    head.phase = Phase::Running;
    head.stop = false;
    take_over(execution, &mut head).await?;
    go_on(execution, &head).await
}

pub async fn undo(
    execution: &Execution<'_>,
    id: &ChangeId,
    options: RunOptions,
    accept: BTreeSet<String>,
    is_checked: bool,
) -> Result<Opened> {
    let ledger = &execution.cx.ledger;
    let mut head = match find(execution, id).await? {
        Ok(head) if head.is_active() && head.owner == execution.arn => return go_on(execution, &head).await,
        Ok(head) if head.is_active() => return Ok(execution.still_running(&head)),
        Ok(head) => head,
        Err(end) => return Ok(end),
    };
    if head.workflow == Workflow::Janitor {
        return Ok(refuse(
            execution,
            Error::conflict("Irreversible", "What the janitor deletes cannot be put back")
                .hint("Write a new request for what you need"),
        ));
    }
    // Its service relies on the answer, and only CloudFormation knows whether it still does.
    if head.outcome == Some(Outcome::Done)
        && ledger.request(id).await?.goal.claim().is_some_and(|claim| claim.request.is_some())
    {
        let reason = Error::conflict("Claimed", format!("Change `{id}` was made for a CloudFormation resource"));
        return Ok(refuse(execution, reason.hint("Update or delete that resource in its own stack instead")));
    }
    let journal = ledger.journal(head.subject()).await?;
    if let Some(step) = journal.point_of_no_return() {
        return Ok(refuse(execution, reports::irreversible(step)));
    }
    // A transaction checks each step's undo when its turn comes.
    let is_held =
        head.direction == Direction::Forward && head.workflow != Workflow::Transaction && head.within.is_none();
    if head.phase == Phase::Stuck && is_held && !is_checked {
        // It may have been held for days, so the account is inspected first, as for a plan.
        let mut request = ledger.request(id).await?;
        (request.common.options, request.common.accept) =
            (RunOptions { plan_only: true, expect_plan: None, ..options }, accept);
        return execution.start(request, Some(id.clone())).await;
    }
    if head.phase == Phase::Stuck {
        let plan = undo_view(&ledger.plan(head.subject()).await?, &journal);
        let digest = plan.digest(id);
        if let Some(reason) = reports::unexpected_plan(&options, &digest) {
            return Ok(refuse(execution, reason));
        } else if options.plan_only {
            let planned =
                Report { plan: Some(plan), plan_digest: Some(digest), ..execution.report(Some(id), Outcome::Planned) };
            return Ok(Opened::ended(Ended::quiet(planned)));
        }
        head.direction = Direction::Backward;
        (head.asked_to_undo, head.accepted_for_undo) = (true, accept);
        return revive(execution, head).await;
    }
    if let Some(subject) = &head.undoes {
        let reason = Error::conflict("UndoOfUndo", format!("Change `{id}` is itself the undo of `{subject}`"));
        return Ok(refuse(execution, reason.hint(format!("Run the request of `{subject}` again"))));
    }
    match &head.undone_by {
        // An undo that has an id of its own gives its first result again.
        Some(undo) if options.id.as_ref() != Some(undo) => {
            Ok(unchanged(execution, format!("Change `{id}` has been undone already, by `{undo}`")))
        }
        None if head.outcome != Some(Outcome::Done) && !head.abandoned => {
            Ok(unchanged(execution, format!("Change `{id}` ended `{}`, and left nothing to undo", head.status())))
        }
        _ => {
            let mut request = ledger.request(id).await?;
            (request.common.options, request.common.accept) = (options, accept);
            request.common.timeout = None;
            execution.start(request, Some(id.clone())).await
        }
    }
}

pub async fn resume(execution: &Execution<'_>, id: &ChangeId) -> Result<Opened> {
    match find(execution, id).await? {
        Ok(head) if head.is_active() && head.owner == execution.arn => go_on(execution, &head).await,
        Ok(head) if head.is_active() => Ok(execution.still_running(&head)),
        Ok(head) if head.phase == Phase::Closed => execution.replay(&head).await,
        Ok(head) => resume_stuck(execution, head).await,
        Err(end) => Ok(end),
    }
}

async fn resume_stuck(execution: &Execution<'_>, mut head: Stored<Head>) -> Result<Opened> {
    head.asked_to_undo = head.undoes.is_some();
    if head.direction == Direction::Forward {
        head.cause = None;
    }
    revive(execution, head).await
}

pub async fn abandon(execution: &Execution<'_>, id: &ChangeId) -> Result<Opened> {
    let ledger = &execution.cx.ledger;
    let head = match find(execution, id).await? {
        Ok(head) if head.is_active() => return Ok(execution.still_running(&head)),
        Ok(head) => head,
        Err(end) => return Ok(end),
    };
    if head.phase == Phase::Closed && !head.abandoned {
        let reason =
            Error::conflict("NotStuck", format!("Change `{id}` ended `{}`, and holds no locks", head.status()));
        return Ok(refuse(execution, reason.hint("Only a stuck change can be abandoned")));
    }
    let is_news = !head.abandoned || head.owner == execution.arn;
    if !head.abandoned {
        // A transaction's stuck step holds nothing by itself, and would stay open for ever.
        for step in ledger.open_heads().await?.iter().filter(|step| step.within.as_ref() == Some(id)) {
            match ledger.head(&step.id).await? {
                Some(step) if step.is_active() => return Ok(execution.still_running(&step)),
                Some(step) => close_as_abandoned(execution, step).await?,
                None => {}
            }
        }
        close_as_abandoned(execution, head).await?;
    }
    // The change stays `stuck` for good, while abandoning it has succeeded.
    let stored = ledger.result(id).await?.fitted();
    Ok(Opened::ended(Ended {
        report: Some(Report { outcome: Outcome::Done, ..stored.clone() }),
        event: is_news.then_some(stored),
    }))
}

async fn close_as_abandoned(execution: &Execution<'_>, mut head: Stored<Head>) -> Result<()> {
    let (cx, ledger) = (execution.cx, &execution.cx.ledger);
    let report = Report { abandoned: true, next_command: None, ended_at: cx.now(), ..ledger.result(&head.id).await? };
    let unsettled_until = Some(ledger.request(&head.id).await?.common.settle().after(report.ended_at));
    (head.phase, head.abandoned, head.ended_at) = (Phase::Closed, true, Some(report.ended_at));
    head.owner.clone_from(&execution.arn);
    ledger.end(Ending { unsettled_until, ..Ending::new(head, &report) }).await
}

/// The change notices at its next step. If its execution is dead, recovery does.
pub async fn stop(execution: &Execution<'_>, id: &ChangeId) -> Result<Opened> {
    let ledger = &execution.cx.ledger;
    let mut head = match find(execution, id).await? {
        Ok(head) if head.is_active() => head,
        Ok(head) => {
            return Ok(unchanged(execution, format!("Change `{id}` has ended already, as `{}`", head.status())));
        }
        Err(end) => return Ok(end),
    };
    if head.phase == Phase::Running && head.undoes.is_some() {
        let reason = Error::conflict("UndoUnderWay", format!("Change `{id}` is an undo, and an undo runs to its end"));
        return Ok(refuse(execution, reason.hint("Run the request again afterwards")));
    }
    // A transaction's own journal is a round behind those of its steps.
    let mut journals = vec![ledger.journal(head.subject()).await?];
    for step in step_heads(execution.cx, &head, &journals[0]).await? {
        journals.push(ledger.journal(&step.id).await?);
    }
    if let Some(step) = journals.iter().find_map(|journal| journal.point_of_no_return()) {
        return Ok(refuse(execution, reports::irreversible(step)));
    }
    head.stop = true;
    // Nothing but a task's answer wakes such a change, and it holds nothing, so it is closed from here.
    if head.awaits_approval {
        let refused = reports::report(execution.cx, &change_of(execution, &head).await?, Outcome::Refused);
        let report = refused.because("RequestApproval", Vec::from_iter(head.check_may_go_on(execution.cx.now()).err()));
        (head.phase, head.outcome, head.ended_at, head.cause) =
            (Phase::Closed, Some(report.outcome), Some(report.ended_at), report.cause.clone());
        ledger.end(Ending::new(head, &report)).await?;
        return Ok(Opened::ended(Ended {
            report: Some(execution.report(Some(id), Outcome::Done)),
            event: Some(report),
        }));
    }
    ledger.save_head(&head).await?;
    Ok(Opened::ended(Ended::quiet(execution.report(Some(id), Outcome::Done))))
}

pub async fn recover(execution: &Execution<'_>, id: &ChangeId, epoch: u32) -> Result<Opened> {
    let mut head = match find(execution, id).await? {
        Ok(head) => head,
        Err(end) => return Ok(end),
    };
    if head.epoch == epoch && execution.cx.ledger.is_stuck_on_outage(&head).await? {
        return resume_stuck(execution, head).await;
    }
    if !head.is_active() || (head.epoch != epoch && head.owner != execution.arn) {
        return Ok(unchanged(execution, format!("Change `{id}` has ended, or another execution has taken it over")));
    }
    if head.owner != execution.arn {
        head.asked_to_undo = head.undoes.is_some();
        take_over(execution, &mut head).await?;
    }
    let mut change = change_of(execution, &head).await?;
    // Where the process that waited has gone, `approve` and `reject` leave their decision for this one.
    let proposal = if head.awaits_approval { execution.cx.ledger.proposal(id).await? } else { None };
    let next = match proposal.and_then(|proposal| {
        proposal.decision.as_ref().filter(|decision| decision.at <= proposal.deadline).map(Decision::answer)
    }) {
        Some(Ok(approval)) => {
            change.approval = Some(approval);
            Next::to(Stage::Resolve)
        }
        Some(Err(rejection)) => Next::verdict(
            reports::report(execution.cx, &change, Outcome::Refused).because("RequestApproval", vec![rejection]),
        ),
        // Its transaction cannot end without this undo.
        None if head.phase == Phase::Planning && head.undoes.is_some() && head.within.is_some() => {
            Next::to(Stage::Resolve)
        }
        None => Next::to(Stage::Recover),
    };
    Ok(Opened::going_on(change, next))
}
