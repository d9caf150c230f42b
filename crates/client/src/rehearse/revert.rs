//! Rehearses `revert_after`.

use serde_json::json;
use stepback_local::{Time, block_on};
use stepback_model::error::NO_WAY_BACK;
use stepback_model::place::DEFAULT_PREFIX;
use stepback_model::report::{Outcome, Report};
use stepback_model::time::Seconds;
use stepback_rehearsal::{ID, Subject, report_of};
use stepback_sandbox::Conditions;

/// A longer `revert_after` is cut to this. Reads and DNS caches have caught up by then.
const LONGEST_WAIT: Seconds = Seconds::minutes(120);

/// Runs the change and its revert once, without faults, and gives a note on how the revert ended.
///
/// It then takes `revert_after` out of the request, since the checker would blame a trial for the revert's writes.
/// The field stays if it refuses the request.
pub fn rehearse(mut subject: Subject, conditions: Conditions) -> std::io::Result<(Subject, Option<String>)> {
    let Some(delay) = subject.request.common.revert_after else { return Ok((subject, None)) };
    let (change, revert) = block_on(Time::Simulated, Box::pin(run(&subject, delay.min(LONGEST_WAIT), conditions)))?;
    if !change.is_some_and(|change| change.reasons.iter().any(|reason| reason.code == NO_WAY_BACK)) {
        subject.request.common.revert_after = None;
    }
    let note = revert.map(|revert| match (revert.outcome, revert.cause) {
        (outcome @ (Outcome::Refused | Outcome::Stuck), Some(cause)) => {
            format!("The revert would end `{outcome}`, even without faults: {}", cause.error)
        }
        (outcome, _) => format!("The revert was run once, without faults, and ended `{outcome}`"),
    });
    Ok((subject, note))
}

/// The results of the change and of its revert.
async fn run(subject: &Subject, delay: Seconds, conditions: Conditions) -> (Option<Report>, Option<Report>) {
    let (mut request, distribution) = (subject.request.clone(), &subject.distribution);
    request.common.revert_after = Some(delay);
    let runner = distribution.runner(&distribution.simulate(subject.account.clone(), conditions), DEFAULT_PREFIX);
    let machine = runner.place.state_machine_arn(&request.workflow);
    let result_of = async |name, input| report_of(runner.start(&machine, name, input).ok()?.ended().await);
    let change = result_of(ID, json!(request)).await;
    if change.as_ref().is_none_or(|change| change.reverts_at.is_none()) {
        return (change, None);
    }
    tokio::time::sleep(delay.duration()).await;
    (change, result_of("rehearsal-revert", json!({ "revert": ID })).await)
}
