//! Plans `require` and `verify`.
//!
//! `verify` is a step of the saved plan. `require` runs before a plan is saved, under the change's locks. The change is
//! then planned again, since the account may have moved while it waited.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use serde_json::Value;
use stepback_core::{Context, Draft, Machine};
use stepback_model::change::Change;
use stepback_model::checks::{CheckRun, Checks};
use stepback_model::error::{Error, NO_WAY_BACK, Result};
use stepback_model::ids::StepKey;
use stepback_model::placeholders::Placeholder;
use stepback_model::plan::{Job, Step, StepView, Task};
use stepback_model::request::Probe;

use crate::alarms::WATCH_STATE;
use crate::next::{Destination, Next};
use crate::within::TRANSACTION;

/// The state that runs `require`. Every machine has it beside the state that plans.
pub const REQUIRE_STATE: &str = "AwaitRequirements";
/// The state that runs `verify`. Every machine with stages has it right after Verify.
pub const VERIFY_STATE: &str = "AwaitChecks";

/// The warning of a change that has checks and nothing to do.
pub const NOT_CHECKED: &str = "There was nothing to do, so the request's checks were not run";

/// Whether a change runs its checks. In a transaction it always does, because other steps may rely on them.
fn is_checked(change: &Change, has_work: bool) -> bool {
    change.undoes.is_none() && (has_work || change.within().is_some() || change.request.workflow == TRANSACTION)
}

/// The targets of the change's checks that are known without any output.
fn known_probes(cx: &Context, change: &Change) -> impl Iterator<Item = Probe> {
    cx.workflows.checks(&change.request).into_iter().filter_map(|check| check.probe.known())
}

/// The addresses in the request's checks that this engine would never connect to.
fn obstacles(cx: &Context, change: &Change) -> Vec<Error> {
    let obstacle = |probe: Probe| {
        let destination = probe.destination().ok()??;
        let address = destination
            .address()
            .or_else(|| (destination.host.to_string() == "localhost").then_some(Ipv4Addr::LOCALHOST.into()))?;
        destination.vet(address, cx.settings.loopback()).err()
    };
    known_probes(cx, change).filter_map(obstacle).collect()
}

fn unknown_output(why: String) -> Error {
    Error::conflict("NoSuchOutput", why).hint("The `outputs` of a plan without that check show what there is")
}

/// Adds `verify` to the plan: after all that can be undone, and before the alarms are watched.
pub(crate) fn plan(cx: &Context, change: &Change, draft: &mut Draft<'_>, machine: &Machine) {
    let has_work = draft.is_refused() || !machine.view(&draft.plan).steps.is_empty();
    let (checks, steps) = (&change.request.common.verify, &draft.plan.steps);
    if !is_checked(change, has_work) {
        return;
    }
    let is_later = |step: &Step| machine.is_final(step) || step.key().state() == WATCH_STATE;
    let position = steps.iter().position(is_later).unwrap_or(steps.len());
    let mut reasons = obstacles(cx, change);
    // A refused plan may lack its outputs.
    if !draft.is_refused() {
        let foresee = |placeholder: &Placeholder| foresee(placeholder, &draft.plan.outputs, steps, position);
        reasons.extend(checks.iter().filter_map(|check| check.placeholders(foresee).err()).map(unknown_output));
    }
    if !checks.is_empty() {
        if steps.iter().any(|step| step.irreversible && machine.runs_before_verify(step)) {
            let message = "The change passes an irreversible step before `verify` could run";
            reasons.push(Error::conflict(NO_WAY_BACK, message).hint("Leave `verify` out"));
        } else if position == 0 && steps.iter().any(|step| step.irreversible) && change.within().is_none() {
            draft.warn("`verify` runs before the irreversible steps, so it cannot see what they do".into());
        }
        let op = Checks::after_writes(checks);
        draft.plan.steps.insert(position, Step::new(Task::new(StepKey::of(VERIFY_STATE, None), op.summary(), &op)));
    }
    draft.refuse_with_all(reasons);
}

/// Fails unless the output will have a value when the steps before `position` have run.
fn foresee(placeholder: &Placeholder, outputs: &Value, steps: &[Step], position: usize) -> Result<(), String> {
    for length in 0..=placeholder.path.len() {
        let so_far = Placeholder { path: placeholder.path[..length].to_vec(), ..placeholder.clone() };
        let value = so_far.find(outputs).ok_or_else(|| format!("`{placeholder}` is no output of this change"))?;
        match maker(value, steps) {
            Some(index) if index >= position => {
                return Err(format!("`{placeholder}` has no value yet when `verify` runs"));
            }
            Some(_) => break,
            None => {}
        }
    }
    Ok(())
}

/// The position of the step that an output refers to.
fn maker(output: &Value, steps: &[Step]) -> Option<usize> {
    let key = output.as_object().filter(|fields| fields.len() == 1)?.values().next()?;
    steps.iter().position(|step| *key == step.key().as_str())
}

/// The line that a plan shows for these checks.
pub fn line(checks: &Checks) -> Option<StepView> {
    let state = if checks.before_writes.is_some() { REQUIRE_STATE } else { VERIFY_STATE };
    let step = StepKey::of(state, None);
    (!checks.checks.is_empty()).then(|| StepView {
        step,
        summary: checks.summary(),
        undo: Vec::new(),
        irreversible: false,
    })
}

/// What must be checked before the change's first write, or every reason to refuse it. `outputs` are the plan's.
pub(crate) fn requirements(
    cx: &Context,
    change: &Change,
    has_work: bool,
    outputs: &Value,
) -> Result<Option<Checks>, Vec<Error>> {
    if !is_checked(change, has_work) {
        return Ok(None);
    }
    let (common, mut reasons, mut checks) = (&change.request.common, obstacles(cx, change), Vec::new());
    let resolve = |placeholder: &Placeholder| {
        let unknown = || format!("`{placeholder}` has no value before the change, when `require` is checked");
        placeholder.find(outputs).cloned().ok_or_else(unknown)
    };
    for check in &common.require {
        match check.filled(resolve) {
            Ok(check) => checks.push(check),
            Err(why) => reasons.push(unknown_output(why)),
        }
    }
    let is_in_aws = |probe: &Probe| !matches!(probe, Probe::Http(_) | Probe::Tcp(_));
    let lookups: BTreeSet<Probe> = known_probes(cx, change).filter(is_in_aws).collect();
    let is_needed = !checks.is_empty() || !lookups.is_empty();
    if reasons.is_empty() {
        Ok(is_needed.then_some(Checks { checks, before_writes: Some(lookups) }))
    } else {
        Err(reasons)
    }
}

/// Sends the change to its requirements, unless they have passed in this execution.
pub(crate) async fn unless_met(cx: &Context, change: &Change, checks: &Checks) -> Result<Option<Next>> {
    let (key, journal) = (StepKey::of(REQUIRE_STATE, None), cx.ledger.journal(&change.id).await?);
    if CheckRun::of(journal.get(&key), change.epoch).is_some_and(|run| run.has_passed()) {
        return Ok(None);
    }
    let job =
        Job { task: Task::new(key, checks.summary(), checks), undoes: None, after: Vec::new(), irreversible: false };
    Ok(Some(Next { jobs: [(REQUIRE_STATE.to_owned(), vec![job])].into(), ..Next::to(Destination::Require) }))
}
