//! Tries one job on the new environment, through a queue that lasts only as long as that.

use super::MOST_OF_EACH;
use crate::batch::{BatchFacts, CANARY_PREFIX, Switch};
use crate::batch_op::{AwaitJobs, Awaited, CreateQueue, DeleteQueue, SubmitCanary, SwitchQueue};
use crate::ids::{EnvironmentName, QueueName};
use crate::plan::{State, Step};
use crate::planner::draft::Draft;
use crate::text::sha256;
use crate::time::Seconds;

/// Enough for a first instance to start and pull a large image.
const TIMEOUT: Seconds = Seconds::minutes(60);

pub fn plan(draft: &mut Draft<'_>, batch: &BatchFacts, environment: &EnvironmentName, job_definition: &str) {
    if !batch.has_canary {
        draft.missing("NoSuchJobDefinition", format!("An active job definition `{job_definition}`"));
    }
    if batch.queues.len() >= MOST_OF_EACH {
        draft.refuse(
            "TooManyQueues",
            format!("The region has {MOST_OF_EACH} job queues, so there is no room for the canary's"),
            "Delete one, or leave `canary` out",
        );
    }
    let mut names = (0..).map(|salt| format!("{CANARY_PREFIX}{}", &sha256(format!("{environment} {salt}"))[..8]));
    let queue = QueueName::from(names.find(|name| batch.queue(name).is_none()).unwrap_or_default().as_str());

    let create = Step::new(
        State::CreateCanaryQueue,
        None,
        format!("Create queue `{queue}` on `{environment}`"),
        CreateQueue { queue: queue.clone(), environment: environment.clone() },
    );
    let made_by = Some(create.key().clone());
    let disable = SwitchQueue { queue: queue.clone(), to: Switch::Disabled, made_by: made_by.clone() };
    let delete = DeleteQueue { queue: queue.clone(), made_by };
    let create = create.undone_by(
        State::DisableCanaryQueueAfterFailure,
        format!("See that queue `{queue}` is disabled"),
        disable.clone(),
    );
    draft.add(create.undone_by(
        State::UndoCreateCanaryQueue,
        format!("See that queue `{queue}` is gone"),
        delete.clone(),
    ));

    let submit = SubmitCanary { queue: queue.clone(), job_definition: job_definition.to_owned() };
    let job = draft.add(Step::new(State::SubmitCanary, None, format!("Submit `{job_definition}` as a canary"), submit));
    draft.add(Step::new(
        State::AwaitCanary,
        None,
        format!("Wait up to {TIMEOUT} for the canary to succeed"),
        AwaitJobs { of: Awaited::Canary(job), timeout: TIMEOUT },
    ));
    draft.add(Step::new(State::DisableCanaryQueue, None, format!("Disable queue `{queue}`"), disable));
    draft.add(Step::new(State::DeleteCanaryQueue, None, format!("Delete queue `{queue}`"), delete));
}
