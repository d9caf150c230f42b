//! What will revert when, and what has become of a revert.

use stepback_client::{Engine, Report, Revert, RevertStatus, Summary};

/// Tells of the revert that a result announces, if it does.
pub fn notice(report: &Report) -> Vec<String> {
    let Some((at, keep)) = report.reverts_at.zip(report.next_command.as_ref()) else { return Vec::new() };
    let by_hand = format!("Engine {} has no schedule of its own: run `recover` after that time", report.engine);
    let by_hand = (report.engine != Engine::StepFunctions).then_some(by_hand);
    [format!("at {at}, unless `{keep}` comes first")].into_iter().chain(by_hand).collect()
}

/// A few words for a change's row in a list.
pub fn remark(change: &Summary) -> Option<String> {
    let with_cause = |what: String| match &change.cause {
        Some(cause) => format!("{what}: {}", cause.error.code),
        None => what,
    };
    match (&change.revert, &change.undoes, &change.keeps) {
        (Some(Revert { status: RevertStatus::Pending, at, .. }), ..) => Some(format!("reverts at {at}")),
        (Some(Revert { status, by: Some(by), .. }), ..) => match status {
            RevertStatus::Kept => Some(format!("kept by {by}")),
            RevertStatus::Started => Some(format!("revert started as {by}")),
            RevertStatus::Refused => Some(format!("NOT REVERTED: see {by}")),
            RevertStatus::Pending | RevertStatus::Needless => None,
        },
        (_, Some(subject), _) if change.is_revert => Some(with_cause(format!("reverts {subject}"))),
        (_, _, Some(subject)) => Some(with_cause(format!("keeps {subject}"))),
        _ => None,
    }
}

/// A sentence for `show`, about a revert that is no longer as the result announced it.
pub fn note(change: &Summary) -> Option<String> {
    let Revert { at, status, by: Some(by), .. } = change.revert.as_ref()? else { return None };
    match status {
        RevertStatus::Pending => Some(format!("Its revert `{by}` could not run, so recovery tries again.")),
        RevertStatus::Kept => Some(format!("It was to revert at {at}, and has been kept by `{by}`.")),
        RevertStatus::Started => Some(format!("Its revert has started, as change `{by}`.")),
        RevertStatus::Refused => Some(format!("It is still in place: its revert `{by}` was refused.")),
        RevertStatus::Needless => None,
    }
}
