//! What `within` and `for` mean: when a check is tried, and what a try makes of its state.

use stepback_model::checks::{CHECK_FAILED, CheckState};
use stepback_model::error::{Error, Kind};
use stepback_model::request::Check;
use stepback_model::text::shortened;
use stepback_model::time::{Seconds, Timestamp};

use crate::finding::Finding;

const LONGEST_TRY: Seconds = Seconds(20);
const USUAL_PAUSE_SECONDS: u32 = 5;
/// Longer periods get longer pauses, so that the tries do not fill the execution's history.
const MOST_TRIES: u32 = 300;

/// How long one try may take.
pub fn limit(check: &Check) -> Seconds {
    check.within.min(LONGEST_TRY)
}

/// When the checks began, and when the current try ended.
#[derive(Clone, Copy)]
pub struct Times {
    pub since: Timestamp,
    pub now: Timestamp,
}

/// The state of a check after a try. One failure ends a check that had begun to pass.
pub fn after_try(check: &Check, state: &CheckState, finding: &Finding, Times { since, now }: Times) -> CheckState {
    let failed = |how: String, seen: &str| {
        // A long URL must not crowd out what was seen.
        let message = format!("The check that {} {how}: {seen}", shortened(&check.claim(), 400));
        Error::new(Kind::Failed, CHECK_FAILED, message).hint("Find out why before you try again")
    };
    match (state, finding, check.period) {
        (CheckState::Pending, Ok(()), None) => CheckState::Passed,
        (CheckState::Pending, Ok(()), Some(_)) => CheckState::Passing(now),
        (CheckState::Pending, Err(seen), _) if now >= check.within.after(since) => {
            let error = failed(format!("did not pass within {}", check.within), seen);
            CheckState::Failed(error.hint("Find out why before you try again. If it only needs time, raise `within`"))
        }
        (CheckState::Passing(start), Ok(()), Some(period)) if now >= period.after(*start) => CheckState::Passed,
        (CheckState::Passing(start), Err(seen), _) => {
            CheckState::Failed(failed(format!("passed, and failed {} later", Seconds::between(*start, now)), seen))
        }
        _ => state.clone(),
    }
}

/// The pause before the check's next try, and what that waits for. A check that has ended has neither.
pub fn next_try(check: &Check, state: &CheckState, finding: &Finding, times: Times) -> Option<(Seconds, String)> {
    let (start, length, note) = match (state, finding) {
        (CheckState::Pending, Err(seen)) => {
            (times.since, check.within, format!("Checking for up to {} that {}: {seen}", check.within, check.claim()))
        }
        (CheckState::Passing(start), _) => {
            let period = check.period?;
            (*start, period, format!("Checking for {period} more that {}", check.claim()))
        }
        _ => return None,
    };
    let pause = (length.0 / 10).min(USUAL_PAUSE_SECONDS).max(length.0 / MOST_TRIES);
    Some((Seconds(pause.min(Seconds::between(times.now, length.after(start)).0).max(1)), note))
}
