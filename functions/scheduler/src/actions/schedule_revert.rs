//! Makes the one-time schedule that starts recovery when a change is due to revert.
//!
//! The schedule is only a reminder, and the ledger decides. So one that fires early, twice or after `keep` does
//! nothing, and periodic recovery makes up for one that is lost.

use aws_sdk_scheduler::error::BuildError;
use aws_sdk_scheduler::types::{ActionAfterCompletion, FlexibleTimeWindow, FlexibleTimeWindowMode, Target};
use serde::Deserialize;
use serde_json::json;
use stepback_aws::{Classify, unless_code};
use stepback_core::{Action, Condition, Context, Progress, Resources, Scope, Spec};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::ids::ChangeId;
use stepback_model::place::{Place, RECOVERY};
use stepback_model::report::Engine;
use stepback_model::text::sha256;
use stepback_model::time::{Seconds, Timestamp};

/// The time of a schedule must still be ahead when the call arrives.
const SHORTEST_NOTICE: Seconds = Seconds(5);

pub struct ScheduleRevert;

#[derive(Deserialize)]
pub struct ScheduleRevertInput {
    id: ChangeId,
    /// The ARN of the execution that calls this.
    execution: String,
}

impl Action for ScheduleRevert {
    const SPEC: Spec = Spec::new("ScheduleRevert", "Has recovery started when the change is due to revert").needs(&[
        Scope::new(Resources::RevertSchedules).allows(&["scheduler:CreateSchedule"]),
        Scope::new(Resources::RevertRole)
            .when(Condition::Equals("iam:PassedToService", "scheduler.amazonaws.com"))
            .allows(&["iam:PassRole"]),
    ]);
    type Input = ScheduleRevertInput;
    type Output = Progress;

    async fn run(cx: &Context, ScheduleRevertInput { id, execution }: ScheduleRevertInput) -> Result<Progress> {
        if cx.settings.engine == Engine::Direct {
            return Ok(Progress::Skipped);
        }
        let Some(due) = cx.ledger.header(&id).await?.and_then(|header| header.reverts_at()) else {
            return Ok(Progress::Skipped);
        };
        let (place, at) = (Place::of_arn(&execution, &cx.settings.prefix), due.max(SHORTEST_NOTICE.after(cx.now())));
        let target = Target::builder()
            .arn(place.state_machine_arn(RECOVERY))
            .role_arn(place.revert_role_arn())
            .input(json!({ "only": [id] }).to_string());
        let window = FlexibleTimeWindow::builder().mode(FlexibleTimeWindowMode::Off);
        let call = (cx.client(aws_sdk_scheduler::Client::new).create_schedule())
            .group_name(place.revert_group())
            // A name holds 64 characters, which is fewer than an id may have.
            .name(format!("{id:.47}-{:.16}", sha256(format!("{id} {due}"))))
            .description(format!("Reverts change {id}. Deleting this does not keep the change"))
            .schedule_expression(format!("at({})", next_whole_minute(at).strftime("%Y-%m-%dT%H:%M:%S")))
            .schedule_expression_timezone("UTC")
            .flexible_time_window(window.build().map_err(unbuilt)?)
            .action_after_completion(ActionAfterCompletion::Delete)
            .target(target.build().map_err(unbuilt)?);
        // The name is taken if the reply to an earlier call was lost, or the request has been replayed.
        unless_code(call.send().await.classify(), "ConflictException").map(|_| Progress::Done)
    }
}

/// Scheduler is precise only to the minute, so a time within one could fire before the revert is due.
fn next_whole_minute(time: Timestamp) -> Timestamp {
    Timestamp::from_second((time.as_second() + 59) / 60 * 60).unwrap_or(time)
}

fn unbuilt(error: BuildError) -> Error {
    Error::new(Kind::Failed, "InvalidCall", error.to_string())
}
