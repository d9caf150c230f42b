//! The places at which something can go wrong, as a run shows them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::Duration;

use stepback_sandbox::{Call, Conditions, Fault, Trouble};

use crate::sweep::is_resource_write;
use crate::{Aftermath, Observation, Stop, Subject, Trial};

const A_MOMENT: Duration = Duration::from_millis(1);

/// Where a stop finds an execution.
pub enum Moment<'a> {
    Entering(&'a str),
    Sending(&'a Call),
}

/// Each call, with its number among those of its action.
fn numbered(seen: &Observation) -> impl Iterator<Item = (&Call, u32)> {
    let mut counts: BTreeMap<&str, u32> = BTreeMap::new();
    seen.calls.iter().map(move |call| (call, *counts.entry(&call.action).and_modify(|count| *count += 1).or_insert(1)))
}

pub fn writes(seen: &Observation) -> impl Iterator<Item = (&Call, u32)> {
    numbered(seen).filter(|(call, _)| call.is_write)
}

/// The writes to the account after the first fault.
pub fn undo_writes(seen: &Observation) -> impl Iterator<Item = (&Call, u32)> {
    numbered(seen).skip_while(|(call, _)| call.trouble.is_none()).filter(|(call, _)| is_resource_write(call))
}

/// Fails the check that follows all that can be undone. Of several executions, the last one's.
pub fn denial_of_verify(healthy: &Observation) -> Option<Fault> {
    let checks = || numbered(healthy).filter(|(call, _)| call.caller.role.contains("-Verify"));
    let (last, _) = checks().last()?;
    let (first, nth) = checks().find(|(call, _)| call.caller.session == last.caller.session)?;
    Some(Fault::once(&first.action, Trouble::Deny, nth))
}

fn is_still_running(seen: &Observation, after: Duration) -> bool {
    seen.history.last().is_some_and(|end| after < seen.offset(end.at))
}

/// On entering each state, and while each write is on its way.
pub fn stops(whole: &Observation) -> BTreeMap<Duration, Moment<'_>> {
    // What comes before a fault is the healthy run's to cover.
    let from = whole.calls.iter().find(|call| call.trouble.is_some()).map_or(whole.started_at, |call| call.at);
    // A poll enters the same states again and again, and once is enough.
    let mut entered = BTreeSet::new();
    let entries = whole.history.iter().filter(|event| event.kind.ends_with("StateEntered") && event.at >= from);
    let entries = entries.filter_map(|event| {
        let state = event.details["name"].as_str().filter(|state| entered.insert(*state))?;
        Some((whole.offset(event.at) + A_MOMENT, Moment::Entering(state)))
    });
    let is_worth_a_stop =
        |call: &&Call| (is_resource_write(call) || call.action == "dynamodb:TransactWriteItems") && call.at >= from;
    let in_flight = (whole.calls.iter().filter(is_worth_a_stop))
        .map(|call| (whole.offset(call.at).saturating_sub(A_MOMENT), Moment::Sending(call)));
    entries.chain(in_flight).filter(|(after, _)| is_still_running(whole, *after)).collect()
}

/// Three faults and perhaps a stop, each chosen by the seed from what the run would do otherwise.
pub fn mix(subject: &Subject, seed: u64) -> io::Result<Trial> {
    let mut random = fastrand::Rng::with_seed(seed);
    let lag = subject.request.common.settle().duration().mul_f64(random.f64() * 0.95);
    let conditions = Conditions { seed, lag: Duration::from_secs(lag.as_secs()), ..Conditions::default() };
    let mut trial = Trial { conditions, ..Trial::default() };
    // Each comes later than the one before, and so leaves the way to that one as it was.
    let mut passed = 0;
    let mut troubles = [Trouble::LoseReply, Trouble::Error, Trouble::Throttle, Trouble::LoseReply, Trouble::Deny];
    random.shuffle(&mut troubles);
    for trouble in troubles.into_iter().take(3) {
        let seen = trial.run(subject)?;
        let may_strike = |call: &Call| is_resource_write(call) || (trouble != Trouble::Deny && call.is_write);
        let places: Vec<_> =
            numbered(&seen).enumerate().skip(passed).filter(|(_, (call, _))| may_strike(call)).collect();
        if let Some((index, (call, nth))) = random.choice(&places[..places.len().div_ceil(2)]) {
            (passed, trial) = (index + 1, trial.with(Fault::once(&call.action, trouble, *nth)));
        }
    }
    let seen = trial.run(subject)?;
    let later_calls = seen.calls.iter().skip(passed).map(|call| seen.offset(call.at).saturating_sub(A_MOMENT));
    if let Some(after) = random.choice(later_calls).filter(|after| random.bool() && is_still_running(&seen, *after)) {
        trial.stop = random.choice(Aftermath::ALL).map(|aftermath| Stop { after, aftermath });
    }
    Ok(trial)
}
