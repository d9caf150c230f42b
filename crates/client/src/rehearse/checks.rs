//! Gives a request's checks something to find in the copy of a real account.

use stepback_model::request::{Check, Probe};
use stepback_sandbox::{Alarm, AlarmState, Target};

use super::copy::Replica;

/// Makes up a healthy target for each check. What the real ones say before the change tells nothing about afterwards.
pub fn add_targets(checks: &[Check], Replica { account, notes }: &mut Replica) {
    for check in checks {
        match check.probe.known() {
            Some(Probe::AlarmOk(name)) => {
                account
                    .alarms
                    .insert(name, Alarm { is_composite: false, states: vec![(account.clock, AlarmState::Ok)] });
            }
            Some(Probe::TargetGroup(group)) => {
                // An ARN has the name between its two slashes.
                let targets =
                    account.target_groups.entry(group.split('/').nth(1).unwrap_or(&group).into()).or_default();
                let count = targets.len().max(check.healthy.unwrap_or(1) as usize);
                targets.resize(count, Target::new("simulated", "healthy"));
            }
            Some(Probe::Function(name)) => {
                let function = stepback_calls::Target::Function(name.as_str().into());
                account.scripts.entry(function.name().to_owned()).or_default();
            }
            None if !matches!(check.probe, Probe::Http(_) | Probe::Tcp(_)) => {
                notes.push(format!(
                    "What `{}` names is known only as the change runs, so its check fails",
                    check.probe.target()
                ));
            }
            _ => {}
        }
    }
    notes.extend(
        (!checks.is_empty()).then(|| "No real check runs. Each passes, unless a trial makes it fail".to_owned()),
    );
}
