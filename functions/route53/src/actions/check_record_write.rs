//! Finds out whether a record may be written, without changing it. Route 53 has no dry run, but it checks
//! permissions before it looks at a batch, and it rejects a batch that creates a record which exists.

use stepback_aws::{Classify, unless_code};
use stepback_core::{Action, Attempt, Context, JobInput, Progress, Spec};
use stepback_model::error::Result;

use super::set_record::{A_RECORDS, SetRecordOp, Swap};
use crate::{read, route53};

/// Tests the right to write the record that its input has as `from`.
pub struct CheckRecordWrite;

impl Action for CheckRecordWrite {
    const SPEC: Spec =
        Spec::new("CheckRecordWrite", "Tests the right to write a record, with a batch that Route 53 must reject")
            .needs(&[read::RECORD_PERMISSIONS, A_RECORDS.allows(&["route53:ChangeResourceRecordSets"])]);
    type Input = JobInput<SetRecordOp>;
    type Output = Progress;

    async fn run(cx: &Context, input: Self::Input) -> Result<Progress> {
        Attempt::take(cx, input, check).await
    }
}

async fn check(attempt: Attempt<'_>, op: SetRecordOp) -> Result<Progress> {
    if attempt.journal.point_of_no_return().is_some() {
        return Ok(Progress::Skipped);
    }
    let current = read::record(attempt.cx, &op.zone, &op.name).await?.and_then(|node| node.record);
    if current.is_none() || current != op.from.and_then(|planned| planned.resolve(&attempt.journal)) {
        return Err(attempt.drift(&format!("Record `{}` has been changed by somebody else", op.name)));
    }
    let duplicate = Swap { from: None, to: current }.into_batch(&attempt, &op.name)?;
    let call = route53(attempt.cx).change_resource_record_sets().hosted_zone_id(&op.zone).change_batch(duplicate);
    unless_code(call.send().await.classify(), "InvalidChangeBatch").map(|_| Progress::Done)
}
