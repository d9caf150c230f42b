//! Plans `batch-delete`.

use serde_json::json;
use stepback_batch::actions::{AwaitJobsOp, Awaited, DeleteQueueOp, SwitchQueueOp};
use stepback_batch::facts::{Environment, Queue, State};
use stepback_batch::ids::{EnvironmentName, QueueName};
use stepback_model::text::listed;
use stepback_model::time::Seconds;

use super::fields::BatchDelete;
use super::stages::Stages;
use crate::batch::{Draft, check_drainable, check_editable, find, retirement};
use crate::deletion::{check_expiry_unchanged, check_idle};

const IF_JOBS_WOULD_NEVER_RUN: &str = "Cancel the waiting jobs, or let an environment run them";

/// Plans to delete an environment, along with the queues that no other environment serves.
pub fn delete_environment(draft: &mut Draft<'_>, stages: &Stages, request: &BatchDelete, named: &EnvironmentName) {
    let facts = draft.facts;
    let Some(environment) = find(draft, named) else { return };
    let namesakes: Vec<_> = facts.environments.iter().filter(|other| other.goes_by(named)).collect();
    if namesakes.len() > 1 {
        let message = format!("`{named}` may mean {}", listed(namesakes.iter().map(|other| &other.arn)));
        return draft.refuse("AmbiguousName", message, "Give the ARN of the one that should go");
    }
    let name = &environment.name;
    draft.alters(name, &environment.marks);
    check_expiry_unchanged(draft, name, &environment.marks);
    let queue = facts.queues_of(name).next().map(|queue| format!("queue `{}`", queue.name));
    check_idle(draft, name, queue.or((environment.tasks > 0).then(|| "running jobs".to_owned())));
    check_drainable(draft, environment);

    let (staying, going): (Vec<&Queue>, Vec<&Queue>) =
        facts.queues_of(name).partition(|queue| facts.is_served_without(queue, name));
    let going_names: Vec<_> = going.iter().map(|queue| queue.name.clone()).collect();
    for queue in going {
        close_with_environment(draft, stages, request, environment, queue);
    }
    if !going_names.is_empty() {
        await_jobs(draft, stages, &going_names, request.drain_timeout);
    }
    let retirement = &stages.retirement;
    retirement.plan_drain(draft, environment, going_names.clone(), request.drain_timeout);
    for queue in staying {
        check_editable(draft, queue, name);
        let orders = (&queue.order, &queue.order.without(name));
        retirement.plan_detach(draft, queue, environment, orders, retirement.detach.undo);
    }
    for queue in &going_names {
        delete(draft, stages, queue);
    }
    retirement::plan_deletion(draft, stages.delete_environment, environment);
    // In a rollback, a queue takes submissions again only once it has compute.
    let undos = [retirement.disable.undo.name(), stages.disable_queue.undo.name()];
    draft.plan.undo_order = undos.map(|state| vec![state.to_owned()]).into();
    draft.plan.outputs = json!({ "compute_environment": name, "deleted_queues": going_names });
}

/// Plans to delete one queue, and none of its environments.
pub fn delete_queue(draft: &mut Draft<'_>, stages: &Stages, request: &BatchDelete, name: &QueueName) {
    let Some(queue) = draft.facts.queue(name.as_str()) else { return };
    let jobs = &queue.jobs;
    draft.alters(name, &queue.marks);
    check_expiry_unchanged(draft, name, &queue.marks);
    if queue.has_service_jobs {
        let message = format!("Queue `{name}` is for SageMaker, whose jobs stepback cannot count");
        draft.refuse("NotOnEcs", message, "Drain and delete it by hand");
    }
    check_idle(draft, name, jobs.any().then_some(jobs));
    if jobs.waiting > 0 && !draft.facts.environments_of(queue).any(Environment::serves) {
        let message =
            format!("Queue `{name}` has {jobs}, and no environment is taking them, so it would never be empty");
        draft.refuse("JobsWouldNeverRun", message, IF_JOBS_WOULD_NEVER_RUN);
    }
    stop_submissions(draft, stages, queue);
    await_jobs(draft, stages, std::slice::from_ref(name), request.drain_timeout);
    delete(draft, stages, name);
    draft.plan.outputs = json!({ "deleted_queues": [name] });
}

/// Stops submissions to a queue that has to go with its environment, if the request allows that.
fn close_with_environment(
    draft: &mut Draft<'_>,
    stages: &Stages,
    request: &BatchDelete,
    environment: &Environment,
    queue: &Queue,
) {
    let (name, jobs) = (&queue.name, &queue.jobs);
    draft.alters(name, &queue.marks);
    if request.delete_queues != Some(true) {
        let message = format!("Queue `{name}` would be left without compute. It has {jobs}");
        let hint = "Give it another environment, or set `delete_queues: true`";
        return draft.refuse("QueueWithoutCompute", message, hint);
    }
    if jobs.waiting > 0 && !environment.serves() {
        let idle = &environment.name;
        let message = format!("Queue `{name}` has {jobs}, and `{idle}` is not taking jobs, so it would never be empty");
        draft.refuse("JobsWouldNeverRun", message, IF_JOBS_WOULD_NEVER_RUN);
    }
    stop_submissions(draft, stages, queue);
}

fn stop_submissions(draft: &mut Draft<'_>, stages: &Stages, queue: &Queue) {
    let (name, stage) = (&queue.name, stages.disable_queue);
    draft.check_unprotected(name, &queue.marks);
    draft.warn(format!("When this was planned, queue `{name}` had {}", queue.jobs));
    if queue.is_enabled() {
        let switch = |to| SwitchQueueOp { queue: name.clone(), to, made_by: None };
        let step =
            stage.step(Some(name.as_str()), format!("Stop submissions to queue `{name}`"), switch(State::Disabled));
        draft.add(step.undone_by(stage.undo, format!("Enable queue `{name}` again"), switch(State::Enabled)));
    }
}

fn await_jobs(draft: &mut Draft<'_>, stages: &Stages, queues: &[QueueName], timeout: Seconds) {
    let summary = format!("Wait up to {timeout} for the jobs in {} to end", listed(queues));
    draft.add(stages.drain_queues.step(None, summary, AwaitJobsOp { of: Awaited::Queues(queues.to_vec()), timeout }));
}

fn delete(draft: &mut Draft<'_>, stages: &Stages, queue: &QueueName) {
    let op = DeleteQueueOp { queue: queue.clone(), made_by: None };
    draft.add(stages.delete_queue.step(Some(queue.as_str()), format!("Delete queue `{queue}`"), op));
}
