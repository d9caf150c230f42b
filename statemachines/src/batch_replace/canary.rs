//! Plans to try one job on the successor, through a queue that exists only for that job.

use stepback_batch::actions::{
    AwaitJobsOp, Awaited, CANARY_PREFIX, CreateQueue, DeleteQueueOp, SubmitCanaryOp, SwitchQueueOp,
};
use stepback_batch::facts::State;
use stepback_batch::ids::{EnvironmentName, QueueName};
use stepback_model::text::sha256;
use stepback_model::time::Seconds;

use super::rules::MOST_IN_REGION;
use super::stages::CanaryStages;
use crate::batch::Draft;

/// This is enough for a first instance to start and to pull a large image.
const TIMEOUT: Seconds = Seconds::minutes(60);

pub fn plan(draft: &mut Draft<'_>, stages: &CanaryStages, environment: &EnvironmentName, job_definition: &str) {
    let facts = draft.facts;
    if !facts.has_canary {
        draft.missing("NoSuchJobDefinition", format!("An active job definition `{job_definition}`"));
    }
    if facts.queues.len() >= MOST_IN_REGION {
        let message = format!("The region has {MOST_IN_REGION} job queues, so there is no room for the canary's");
        draft.refuse("TooManyQueues", message, "Delete one, or leave `canary` out");
    }
    let mut names = (0..).map(|salt| format!("{CANARY_PREFIX}{}", &sha256(format!("{environment} {salt}"))[..8]));
    let queue = QueueName::from(names.find(|name| facts.queue(name).is_none()).unwrap_or_default().as_str());

    let (made_by, (disable_stage, delete_stage)) = (Some(stages.create.key(None)), stages.create.undo);
    let create = CreateQueue { queue: queue.clone(), environment: environment.clone() };
    let disable = SwitchQueueOp { queue: queue.clone(), to: State::Disabled, made_by: made_by.clone() };
    let delete = DeleteQueueOp { queue: queue.clone(), made_by };
    let step = (stages.create.step(None, format!("Create queue `{queue}` on `{environment}`"), create))
        .undone_by(disable_stage, format!("See that queue `{queue}` is disabled"), disable.clone())
        .undone_by(delete_stage, format!("See that queue `{queue}` is gone"), delete.clone());
    draft.add(step);

    let submit = SubmitCanaryOp { queue: queue.clone(), job_definition: job_definition.to_owned() };
    let job = draft.add(stages.submit.step(None, format!("Submit `{job_definition}` as a canary"), submit));
    let wait = AwaitJobsOp { of: Awaited::Canary(job), timeout: TIMEOUT };
    draft.add(stages.wait.step(None, format!("Wait up to {TIMEOUT} for the canary to succeed"), wait));
    draft.add(stages.disable.step(None, format!("Disable queue `{queue}`"), disable));
    draft.add(stages.delete.step(None, format!("Delete queue `{queue}`"), delete));
}
