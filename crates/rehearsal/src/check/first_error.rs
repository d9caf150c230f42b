//! P8: a change that fails names its first error, with the step, the message and a hint.

use stepback_model::error::Kind;
use stepback_model::report::Outcome;
use stepback_sandbox::{Call, Trouble};

use super::change::Change;

pub fn check(change: &Change<'_>) -> Vec<String> {
    let seen = change.seen;
    let Some(report) = seen.report.as_ref().filter(|report| report.outcome.exit_status() != 0) else {
        return Vec::new();
    };
    let Some(cause) = report
        .cause
        .as_ref()
        .filter(|cause| [&cause.step, &cause.error.message, &cause.error.hint].iter().all(|text| !text.is_empty()))
    else {
        return vec!["the result lacks the step, the message or the hint".to_owned()];
    };
    // A role that cannot be assumed is the failure of a target, which is judged with the fleet.
    let own_calls = seen.calls.iter().filter(|call| seen.fleet.is_none() || call.action != "sts:AssumeRole");
    // A change goes on without a quota that it cannot read, provided that it says so or has read it another way.
    let has_warned = report.warnings.iter().any(|own| own.contains("quota for") && own.contains("could not be read"));
    // The same goes for any read that a warning names, such as a failover's search of DNS.
    let is_warned_of = |call: &Call| !call.is_write && report.warnings.iter().any(|own| own.contains(&call.action));
    let is_dispensable = |call: &Call| match call.action.starts_with("servicequotas:") {
        true => has_warned || is_made_up_for(call, &seen.calls),
        false => is_warned_of(call) || change.allowances.iter().any(|own| is_optional(call, own.optional_reads)),
    };
    let mut needed = own_calls.filter(|call| !is_dispensable(call));
    let first = needed.find(|call| matches!(call.trouble, Some(Trouble::Deny | Trouble::Quota)));
    // A stop may come before the error has been recorded. Where the account is shared, `was_stopped` already means
    // that the stop is the cause, and another writer may also have caused the first error.
    let may_be_other = match change.is_shared() {
        true => seen.was_stopped || change.is_disturbed() || change.is_from_late_planning(cause),
        false => seen.was_stopped && cause.error.code == "Interrupted",
    };
    // A read that the change can do without is no error, so a refusal may have another reason.
    let has_own_reason = report.outcome == Outcome::Refused
        && matches!(cause.error.kind, Kind::Conflict | Kind::NotFound | Kind::QuotaExceeded);
    let is_in_rollback = |call: &Call| change.failed_unforeseeably_at(cause).is_some_and(|at| at < call.at);
    let first = first.filter(|call| !may_be_other && !is_in_rollback(call) && (call.is_write || !has_own_reason));
    let is_told = |call: &Call| {
        call.error.as_ref() == Some(&cause.error.code)
            && (call.trouble != Some(Trouble::Deny) || cause.error.message.contains(&call.action))
    };
    let untold = first.filter(|call| !is_told(call));
    Vec::from_iter(untold.map(|call| format!("{} failed first, but the cause is {cause:?}", call.action)))
}

/// Another function of the same change may well depend on the same read.
fn is_optional(call: &Call, optional_reads: &[(&str, &str)]) -> bool {
    let function = call.caller.role.rsplit('-').next();
    optional_reads.iter().any(|&(own, action)| function == Some(own) && call.action == action)
}

/// Whether the same function's next call has told it the quota instead.
fn is_made_up_for(denied: &Call, calls: &[Call]) -> bool {
    const OTHER_SOURCES: [&str; 2] = ["ec2:DescribeAccountAttributes", "servicequotas:GetAWSDefaultServiceQuota"];
    let mut later = calls.iter().skip_while(|call| !std::ptr::eq(*call, denied)).skip(1);
    let next =
        later.find(|call| (&call.caller.role, &call.caller.session) == (&denied.caller.role, &denied.caller.session));
    next.is_some_and(|call| call.error.is_none() && OTHER_SOURCES.contains(&&*call.action))
}
