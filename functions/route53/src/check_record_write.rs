//! Finds out whether a record may be written, without changing it. Route 53 has no dry run, but it checks
//! permissions before it looks at a batch, and it rejects a batch that creates a record which exists.

use stepback_action::{Action, Context, JobInput, Progress, Spec, Turn};
use stepback_aws::{Classify, unless_code};
use stepback_model::error::Result;
use stepback_model::op::SetRecord;

use crate::set_record::{A_RECORDS, Swap, batch};
use crate::{read, route53};

pub struct CheckRecordWrite;

impl Action for CheckRecordWrite {
    const SPEC: Spec =
        Spec::new("CheckRecordWrite", "Tests the right to write a record, with a batch that Route 53 must reject")
            .needs(&[read::RECORD_PERMISSIONS, A_RECORDS.allows(&["route53:ChangeResourceRecordSets"])]);
    type Input = JobInput;
    type Output = Progress;

    async fn run(cx: &Context, input: JobInput) -> Result<Progress> {
        Turn::take(cx, input, check).await
    }
}

async fn check(turn: Turn<'_>) -> Result<Progress> {
    if turn.journal.point_of_no_return().is_some() {
        return Ok(Progress::Skipped);
    }
    let op: SetRecord = turn.op()?;
    let current = read::record(turn.cx, &op.zone, &op.name).await?.and_then(|slot| slot.record);
    if current.is_none() || current != op.from.as_ref().and_then(|planned| planned.resolve(&turn.journal)) {
        return Err(turn.drift(&format!("Record `{}` has been changed by somebody else", op.name)));
    }
    let duplicate = batch(&turn, &op, Swap { from: None, to: current })?;
    let call = route53(turn.cx).change_resource_record_sets().hosted_zone_id(&op.zone).change_batch(duplicate);
    unless_code(call.send().await.classify(), "InvalidChangeBatch").map(|_| Progress::Done)
}
