//! Tells apart several changes that ran in one account at the same time.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use stepback_ledger::Header;
use stepback_local::{Runner, Simulation};
use stepback_model::error::Result;
use stepback_model::report::Outcome;
use stepback_sandbox::Call;
use stepback_sandbox::resources::Resources;

use super::ledger::{ledger_of, loose_ends, plan_lines};
use super::{Observation, Shared};
use crate::{AccountDiff, Distribution, differences};

/// Several changes that shared an account.
pub struct Crowd {
    pub distribution: Distribution,
    /// The calls of them all.
    pub calls: Vec<Call>,
    /// The account in the end.
    pub settled: Arc<Resources>,
    /// Each change that has ended.
    pub changes: Vec<Observation>,
    /// What the ledger still holds that it should not.
    pub loose_ends: Vec<String>,
}

impl Crowd {
    /// Observes the changes that made these calls, once they have ended. The account was `before` when they began.
    /// `outside_write_at` is when somebody outside stepback wrote to it.
    pub async fn observe(
        distribution: &Distribution,
        simulation: &Simulation,
        runner: &Runner,
        before: &Resources,
        calls: Vec<Call>,
        outside_write_at: Option<Timestamp>,
    ) -> Result<Self> {
        let settled = simulation.resources();
        let lasting: Arc<[AccountDiff]> = differences(before, &settled).into();
        let (ledger, by_change) = (ledger_of(simulation), calls_by_change(runner, &calls));
        let (headers, mut changes) = (ledger.headers().await?, Vec::new());
        for header in headers.iter().filter(|header| !header.is_active()) {
            let own = calls_with_steps(header, &headers, &by_change);
            let (request, report) = (ledger.request(&header.id).await?, ledger.result(&header.id).await?);
            // A change holds its locks from its last plan until it closes. Steps are planned one by one, under one set
            // of locks.
            let has_steps = distribution.done(&request).steps(&request, None, distribution.workflows()).is_some();
            let planned = own.iter().rposition(|call| !has_steps && call.caller.role.ends_with("-Plan")).unwrap_or(0);
            let closed = own.iter().rfind(|call| call.is_write && call.caller.role.ends_with("-Close")).or(own.last());
            let Some((first, last)) = own.get(planned).zip(closed) else { continue };

            let may_have_started = |other: &&Header| {
                distribution.allowances(&other.workflow).starts_changes && other.started_at <= header.started_at
            };
            let starter = headers.iter().filter(may_have_started).max_by_key(|other| other.started_at);
            let started_by = match starter.filter(|_| request.common.sweep.is_some()) {
                Some(starter) => Some(ledger.request(&starter.id).await?),
                None => None,
            };
            let mut seen = Observation::new(distribution, request, header.started_at, first.before.clone());
            if report.outcome == Outcome::Done {
                seen.plan = plan_lines(distribution, &ledger, header, &headers).await?;
            }
            changes.push(Observation {
                shared: Some(Shared { lasting: lasting.clone(), calls_before_locks: planned, started_by }),
                at_end: last.after.clone(),
                settled: last.after.clone(),
                was_stopped: report.cause.iter().any(|cause| ["Interrupted", "Stopped"].contains(&&*cause.error.code)),
                outside_write_at: outside_write_at.filter(|time| *time <= report.ended_at),
                report: Some(report),
                calls: own,
                ..seen
            });
        }
        let loose_ends = loose_ends(&ledger, &headers, runner).await?;
        Ok(Self { distribution: distribution.clone(), calls, settled, changes, loose_ends })
    }
}

/// Groups the calls by the id of the change whose executions made them.
fn calls_by_change<'a>(runner: &Runner, calls: &'a [Call]) -> BTreeMap<String, Vec<&'a Call>> {
    let mut by_session: BTreeMap<&str, Vec<&Call>> = BTreeMap::new();
    calls.iter().for_each(|call| by_session.entry(&call.caller.session).or_default().push(call));
    let mut by_change: BTreeMap<String, Vec<&Call>> = BTreeMap::new();
    for run in runner.runs() {
        let input = &run.start.input;
        // In a request, `undo` names no change.
        let fields = if input["workflow"].is_null() { &["id", "recover", "resume", "undo"][..] } else { &["id"] };
        let named = fields.iter().find_map(|field| input[field].as_str());
        let own = by_session.remove(run.start.execution_arn.as_str()).unwrap_or_default();
        by_change.entry(named.unwrap_or(&run.start.name).to_owned()).or_default().extend(own);
    }
    by_change
}

/// The calls of a change and of its steps, in the order of time.
fn calls_with_steps(header: &Header, headers: &[Header], by_change: &BTreeMap<String, Vec<&Call>>) -> Vec<Call> {
    let family = headers.iter().filter(|other| other.id == header.id || other.within.as_ref() == Some(&header.id));
    let mut calls: Vec<Call> =
        family.filter_map(|own| by_change.get(own.id.as_str())).flatten().copied().cloned().collect();
    calls.sort_by_key(|call| call.at);
    calls
}
