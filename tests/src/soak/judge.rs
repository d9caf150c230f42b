//! The promises, for changes that share an account. Each is judged by its own calls.

use std::collections::BTreeMap;

use stepback_ledger::{Head, Phase};
use stepback_model::effect::UNKNOWN_ID;
use stepback_model::report::{Outcome, Report};
use stepback_model::request::{Goal, Request, Workflow};
use stepback_model::time::Timestamp;
use stepback_rehearsal::{
    Difference, check_due, check_goal, check_losses, check_one_writer, check_service, differences, ledger_of,
};
use stepback_sandbox::resources::Resources;
use stepback_sandbox::{Call, Trouble};

use super::scene::janitor;
use crate::stage::Stage;

/// `meddled_at` is when somebody else wrote to the account.
pub async fn broken_promises(
    stage: &Stage,
    before: &Resources,
    calls: &[Call],
    meddled_at: Option<Timestamp>,
) -> Vec<String> {
    let settled = stage.simulation.resources();
    let shared = check_service(calls).into_iter().chain(check_one_writer(calls, |difference| difference.id.clone()));
    let mut broken: Vec<String> = shared.map(|violation| violation.to_string()).collect();

    let ledger = ledger_of(&stage.simulation);
    let heads = ledger.heads().await.unwrap();
    let is_stuck = |id: &str| heads.iter().any(|head| head.id.as_str() == id && head.phase == Phase::Stuck);
    let locks = ledger.locks(&heads.iter().flat_map(|head| head.locks.clone()).collect()).await.unwrap();
    let holders = locks.values().filter_map(|lock| Some(lock.holder.as_ref()?.to_string()));
    let reservers = ledger.reservations().await.unwrap().value.into_iter().map(|reservation| reservation.change);
    broken.extend(
        holders.chain(reservers).filter(|id| !is_stuck(id)).map(|id| format!("P7: `{id}` holds a lock or quota")),
    );

    let (owned, standing) = (calls_by_change(stage, calls), differences(before, &settled));
    for head in heads.iter().filter(|head| head.is_active() || owned.contains_key(head.id.as_str())) {
        let own = if head.is_active() {
            vec![format!("P7: it is still {}", head.status())]
        } else {
            let (report, calls) = (ledger.result(&head.id).await.unwrap(), calls_of(head, &heads, &owned));
            let writes = calls.iter().filter(|call| call.is_write && call.before != call.after);
            let writes: Vec<_> = writes.flat_map(|call| differences(&call.before, &call.after)).collect();
            let mut own = of_change(&report, &writes, &standing, &settled);
            // An outside write may undo its work, or be its first error.
            if meddled_at.is_none_or(|time| time > report.ended_at) {
                let request = ledger.request(&head.id).await.unwrap();
                own.extend(of_undisturbed(head, &request.goal, &report, &calls, &writes));
                own.extend(losses(&request, &report, &calls).into_iter().map(|loss| format!("P9: {loss}")));
            }
            own
        };
        broken.extend(own.into_iter().map(|own| format!("{} `{}`: {own}", head.workflow, head.id)));
    }
    broken
}

/// By the id of the change whose executions made them.
fn calls_by_change<'a>(stage: &Stage, calls: &'a [Call]) -> BTreeMap<String, Vec<&'a Call>> {
    let mut by_session: BTreeMap<&str, Vec<&Call>> = BTreeMap::new();
    calls.iter().for_each(|call| by_session.entry(&call.caller.session).or_default().push(call));
    let mut by_change: BTreeMap<String, Vec<&Call>> = BTreeMap::new();
    for run in stage.runner.runs() {
        let named = ["id", "recover", "resume", "undo"].into_iter().find_map(|field| run.start.input[field].as_str());
        let own = by_session.remove(run.start.execution_arn.as_str()).unwrap_or_default();
        by_change.entry(named.unwrap_or(&run.start.name).to_owned()).or_default().extend(own);
    }
    by_change
}

/// With those of a transaction's steps, in the order of time.
fn calls_of<'a>(head: &Head, heads: &[Head], owned: &BTreeMap<String, Vec<&'a Call>>) -> Vec<&'a Call> {
    let family = heads.iter().filter(|other| other.id == head.id || other.within.as_ref() == Some(&head.id));
    let mut calls: Vec<&Call> = family.filter_map(|member| owned.get(member.id.as_str())).flatten().copied().collect();
    calls.sort_by_key(|call| call.at);
    calls
}

/// A transaction answers for its steps. The janitor's deletions are changes of their own, and must each be due.
fn losses(request: &Request, report: &Report, calls: &[&Call]) -> Vec<String> {
    let has_ended = matches!(report.outcome, Outcome::Done | Outcome::RolledBack);
    if !has_ended || report.undoes.is_some() || report.within.is_some() {
        return Vec::new();
    }
    // From its last plan on it held its locks.
    let planned = calls.iter().rposition(|call| call.caller.role.ends_with("-Plan"));
    let calls = &calls[planned.filter(|_| request.workflow() != Workflow::Transaction).unwrap_or(0)..];
    let mut found = check_losses(request, report, calls);
    if let (Some(_), Goal::Janitor(janitor)) = (&request.common.sweep, Request::from_value(&janitor()).unwrap().goal) {
        found.extend(check_due(&janitor, calls));
    }
    found
}

/// What can be asked only of a change that no outsider has got in the way of.
fn of_undisturbed(head: &Head, goal: &Goal, report: &Report, calls: &[&Call], writes: &[Difference]) -> Vec<String> {
    let by = |function: &'static str| calls.iter().filter(move |call| call.caller.role.ends_with(function));
    let cause = report.cause.as_ref();
    let is_ordered = cause.is_some_and(|cause| ["Interrupted", "Stopped"].contains(&&*cause.error.code));
    let denial = calls.iter().find(|call| call.trouble == Some(Trouble::Deny));
    match (report.outcome, cause) {
        _ if report.undoes.is_some() || head.workflow == Workflow::Janitor => Vec::new(),
        (Outcome::Done | Outcome::Unchanged, _) => {
            // Between these two calls it held its locks.
            let last_plan = by("-Plan").next_back().filter(|_| head.workflow != Workflow::Transaction);
            let (planned, closed) = (last_plan.unwrap_or(&calls[0]), by("-Close").rfind(|call| call.is_write).unwrap());
            let unmet = check_goal(goal, report, &planned.before, &closed.before, writes);
            unmet.into_iter().map(|unmet| format!("P1: it is {}, but {unmet}", report.outcome)).collect()
        }
        (Outcome::RolledBack | Outcome::Stuck, Some(cause)) if !is_ordered => match denial {
            Some(call) if call.error.as_ref() == Some(&cause.error.code) => Vec::new(),
            // A transaction plans some steps late, and does not wait for their locks.
            _ if cause.step.ends_with("/Plan") || cause.step.ends_with("/Lock") => Vec::new(),
            Some(call) => vec![format!("P8: {} failed first, but the cause is {cause:?}", call.action)],
            None => vec![format!("P4: it wrote before it failed with {cause:?}")],
        },
        _ => Vec::new(),
    }
}

/// `standing` is how the account differs in the end.
fn of_change(report: &Report, writes: &[Difference], standing: &[Difference], settled: &Resources) -> Vec<String> {
    let is_made = |id: &str| writes.iter().any(|write| write.creates() && write.id == id);

    // In Batch a name is the id, so a later change may have made another of the same name.
    let is_namesake = |id: &str| {
        let maker = |all: &[Difference]| {
            all.iter().find(|tag| tag.id == id && tag.aspect == "tag stepback:change")?.after.clone()
        };
        maker(writes).zip(maker(standing)).is_some_and(|(own, now)| own != now)
    };
    let survivors = standing.iter().filter(|new| new.creates() && is_made(&new.id) && !is_namesake(&new.id));
    let mut broken = Vec::new();
    match report.outcome {
        Outcome::Done | Outcome::Stuck if report.undoes.is_none() => {
            let is_listed = |id: &str| {
                report.created.iter().chain(&report.left).any(|effect| [id, UNKNOWN_ID].contains(&&*effect.slot.id))
            };
            // What AWS makes along with a VPC has no tags.
            let is_tagged = |id: &str| settled.tags(id).is_some_and(|tags| !tags.is_empty());
            let unlisted = survivors.filter(|new| is_tagged(&new.id) && !is_listed(&new.id));
            broken.extend(unlisted.map(|new| format!("P2: it made {}, and does not list it", new.id)));
        }
        Outcome::Done | Outcome::Stuck => {}
        Outcome::RolledBack => {
            broken.extend(survivors.map(|new| format!("P1: it rolled back, but {} is still there", new.id)));
            let unrestored = net(writes).into_iter().filter(|net| {
                !is_made(&net.id)
                    && standing
                        .iter()
                        .any(|now| (&now.id, &now.aspect, &now.after) == (&net.id, &net.aspect, &net.after))
            });
            broken.extend(unrestored.map(|net| format!("P1: it rolled back, but left the {net}")));
        }
        outcome => broken.extend(writes.iter().map(|write| format!("P1: it is {outcome}, but wrote the {write}"))),
    }
    let deletes = |workflow: Workflow| {
        workflow.is_irreversible() || matches!(workflow, Workflow::EgressDisable | Workflow::BatchReplace)
    };
    let may_delete =
        report.undoes.is_some() || (report.workflow.is_some_and(deletes) && report.outcome != Outcome::RolledBack);
    let taken = writes.iter().filter(|write| write.deletes() && !is_made(&write.id) && !may_delete);
    broken.extend(taken.map(|write| format!("P3: it deleted {}, which it had not made", write.id)));
    let is_explained = report.cause.as_ref().is_some_and(|cause| {
        [&cause.step, &cause.error.message, &cause.error.hint].iter().all(|text| !text.is_empty())
    });
    broken
        .extend((report.outcome.exit_status() != 0 && !is_explained).then(|| "P8: it gives no whole cause".to_owned()));
    broken
}

/// From the first value that it found to the last that it wrote, where they differ.
fn net(writes: &[Difference]) -> Vec<Difference> {
    let mut net: BTreeMap<_, Difference> = BTreeMap::new();
    for write in writes {
        net.entry((&write.id, &write.aspect)).or_insert_with(|| write.clone()).after.clone_from(&write.after);
    }
    net.into_values().filter(|net| net.before != net.after).collect()
}
