//! Trials in which a check of `require` or `verify` fails.

use stepback_model::report::Outcome;
use stepback_sandbox::{Call, Fault, HTTP_CHECK, TCP_CHECK, Trouble};

use super::case::{Case, Series};
use super::sites;
use crate::{Observation, Trial};

fn is_of_check(call: &Call) -> bool {
    call.caller.role.ends_with("-RunChecks") && !call.action.starts_with("dynamodb:")
}

/// For each kind of call that an execution's checks make, one trial fails the first and one the last.
pub fn cases(base: &Trial, healthy: &Observation) -> Vec<Case> {
    let calls: Vec<_> = healthy.numbered_calls().filter(|(call, _)| is_of_check(call)).collect();
    let is_first_or_last = |(call, nth): &&(&Call, u32)| {
        let alike = || {
            calls.iter().filter(|(own, _)| (&own.action, &own.caller.session) == (&call.action, &call.caller.session))
        };
        [alike().next(), alike().next_back()].iter().flatten().any(|(_, own)| own == nth)
    };
    let case = |&(call, nth): &(&Call, u32)| {
        // A check tries a server again, so that has to stay down.
        let fault = match call.action.as_str() {
            HTTP_CHECK | TCP_CHECK => {
                Fault { calls: nth..=u32::MAX, ..Fault::always(&call.action, Trouble::LoseReply) }
            }
            _ => Fault::once(&call.action, Trouble::Deny, nth),
        };
        Case {
            site: sites::of_call(Series::Check, call, nth, healthy),
            fault: None,
            trial: base.with(fault),
            expected: |seen| matches!(seen.outcome(), Some(Outcome::Refused | Outcome::RolledBack)),
        }
    };
    calls.iter().filter(is_first_or_last).map(case).collect()
}
