//! Plans `rollback_alarms`.

use stepback_core::{Draft, Machine};
use stepback_model::error::{Error, Kind, NO_WAY_BACK};
use stepback_model::facts::AnyFacts;
use stepback_model::ids::StepKey;
use stepback_model::plan::{Step, Task};
use stepback_model::text::listed;

/// The state that watches the alarms. Every machine has it right after Verify.
pub const WATCH_STATE: &str = "AwaitAlarms";

/// Why the alarms with these names cannot be watched. One that is missing could never fire, and one that is firing
/// already would say nothing about the change.
pub fn obstacles<'a>(names: impl IntoIterator<Item = &'a String>, facts: &AnyFacts) -> Vec<Error> {
    let obstacle = |name: &String| match facts.alarms.as_ref()?.get(name) {
        None => Some(
            Error::new(Kind::NotFound, "AlarmNotFound", format!("Alarm `{name}` does not exist"))
                .hint("Check its name and its region"),
        ),
        Some(Some(reason)) => Some(
            Error::conflict("AlarmFiring", format!("Alarm `{name}` is firing already: {reason}"))
                .hint("Try again when it is quiet"),
        ),
        Some(None) => None,
    };
    names.into_iter().filter_map(obstacle).collect()
}

/// Adds the watch to the plan, after all that can be undone and before anything that cannot.
pub(crate) fn plan(draft: &mut Draft<'_>, machine: &Machine, facts: &AnyFacts) {
    let (common, within) = (draft.common, &draft.common.options.within);
    // The last step of a transaction watches for the earlier ones too.
    let has_work = !draft.plan.steps.is_empty() || draft.is_refused() || within.as_ref().is_some_and(|own| own.is_last);
    let Some(alarms) = common.rollback_alarms.as_ref().filter(|_| has_work) else { return };
    draft.refuse_with_all(obstacles(&alarms.names, facts));
    let steps = &mut draft.plan.steps;
    let position = steps.iter().position(|step| machine.is_final(step)).unwrap_or(steps.len());
    let is_too_late = steps.iter().any(|step| step.irreversible && machine.runs_before_verify(step));
    let summary = format!("Watch {} for {}, and roll back if one fires", listed(&alarms.names), alarms.period);
    steps.insert(position, Step::new(Task::new(StepKey::of(WATCH_STATE, None), summary, alarms)));
    if is_too_late {
        draft.refuse(
            NO_WAY_BACK,
            "The change passes an irreversible step before its alarms could be watched",
            "Leave `rollback_alarms` out",
        );
    } else if position == 0 && within.is_none() {
        draft.warn(
            "The change's first step is irreversible, so the alarms are watched before anything has changed".into(),
        );
    }
}
