//! Waits until all of Route 53's name servers have a record.

use stepback_core::{Action, Attempt, Context, JobInput, Progress, Spec};
use stepback_model::error::{Error, Result};

use super::set_record::SetRecordOp;
use crate::read;

/// Follows [`SetRecord`](super::SetRecord), and answers `NotReady` until its write is in sync.
pub struct AwaitSync;

impl Action for AwaitSync {
    const SPEC: Spec = Spec::new("AwaitSync", "Checks that a record is in sync, and still ours")
        .needs(&[read::SYNC_PERMISSIONS, read::RECORD_PERMISSIONS]);
    type Input = JobInput<SetRecordOp>;
    type Output = Progress;

    async fn run(cx: &Context, input: Self::Input) -> Result<Progress> {
        Attempt::take(cx, input, await_sync).await
    }
}

async fn await_sync(attempt: Attempt<'_>, op: SetRecordOp) -> Result<Progress> {
    let Some(entry) = attempt.journal.done(&attempt.job.task.key) else { return Ok(Progress::Skipped) };
    if !read::is_in_sync(attempt.cx, entry).await? {
        return Err(Error::not_ready(format!("Waiting for Route 53 to publish `{}`", op.name)));
    }
    let current = read::record(attempt.cx, &op.zone, &op.name).await?.and_then(|node| node.record);
    if current != op.to.and_then(|planned| planned.resolve(&attempt.journal)) {
        return Err(attempt.drift(&format!("Record `{}` has been changed by somebody else", op.name)));
    }
    Ok(Progress::Done)
}
