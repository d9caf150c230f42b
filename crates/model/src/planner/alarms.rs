//! Plans `rollback_alarms`.

use super::draft::Draft;
use crate::error::{Error, Kind};
use crate::facts::Facts;
use crate::plan::{State, Step};
use crate::request::Request;
use crate::text::listed;

/// The states that are irreversible only in some plans, and so come before the watch in their state machines.
const RUN_BEFORE_THE_WATCH: [State; 2] = [State::DetachEnvironment, State::AssociateAddress];

/// An alarm that is missing could never fire, and one that is firing would say nothing about the change.
pub fn obstacles(request: &Request, facts: &Facts) -> Vec<Error> {
    let obstacle = |name: String| match facts.alarms.as_ref()?.get(&name) {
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
    request.alarm_names().into_iter().filter_map(obstacle).collect()
}

/// After all that can be undone, and before anything that cannot.
pub fn plan(draft: &mut Draft<'_>, request: &Request) {
    // The last step of a transaction watches for the earlier ones too.
    let has_work = !draft.plan.steps.is_empty()
        || draft.is_refused()
        || request.common.options.within.as_ref().is_some_and(|within| within.is_last);
    let Some(alarms) = request.common.rollback_alarms.clone().filter(|_| has_work) else { return };
    obstacles(request, draft.facts).into_iter().for_each(|reason| draft.refuse_with(reason));
    let steps = &mut draft.plan.steps;
    let is_final = |step: &Step| step.irreversible || step.key().state() == <&str>::from(State::AwaitVacancyAgain);
    let (position, is_too_late) = (
        steps.iter().position(is_final).unwrap_or(steps.len()),
        steps.iter().any(|step| {
            step.irreversible && RUN_BEFORE_THE_WATCH.iter().any(|state| step.key().state() == <&str>::from(state))
        }),
    );
    let summary = format!("Watch {} for {}, and roll back if one fires", listed(&alarms.names), alarms.period);
    steps.insert(position, Step::new(State::AwaitAlarms, None, summary, alarms));
    if is_too_late {
        draft.refuse(
            "NoWayBack",
            "The change passes an irreversible step before its alarms could be watched",
            "Leave `rollback_alarms` out",
        );
    } else if position == 0 && request.common.options.within.is_none() {
        draft.warn(
            "The change's first step is irreversible, so the alarms are watched before anything has changed".into(),
        );
    }
}
