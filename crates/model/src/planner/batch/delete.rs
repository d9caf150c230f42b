//! Plans `batch-delete`.

use serde_json::json;

use super::{check_drainable, check_editable, find, steps};
use crate::batch::{BatchFacts, Environment, Queue, Switch};
use crate::batch_op::{AwaitJobs, Awaited, DeleteQueue, SwitchQueue};
use crate::ids::{EnvironmentName, QueueName};
use crate::plan::{State, Step};
use crate::planner::draft::Draft;
use crate::request::{BatchDelete, BatchTarget};
use crate::text::listed;
use crate::time::Seconds;

pub fn plan<'a>(draft: &mut Draft<'a>, batch: &'a BatchFacts, goal: &BatchDelete) {
    match &goal.target {
        BatchTarget::ComputeEnvironment(name) => plan_environment(draft, batch, goal, name),
        BatchTarget::JobQueue(name) => plan_queue(draft, batch, goal, name),
    }
}

fn plan_environment<'a>(draft: &mut Draft<'a>, batch: &'a BatchFacts, goal: &BatchDelete, named: &EnvironmentName) {
    let Some(environment) = find(draft, batch, named) else { return };
    let namesakes: Vec<_> = batch.environments.iter().filter(|other| other.goes_by(named)).collect();
    if namesakes.len() > 1 {
        let message = format!("`{named}` may mean {}", listed(namesakes.iter().map(|other| &other.arn)));
        return draft.refuse("AmbiguousName", message, "Give the ARN of the one that should go");
    }
    let name = &environment.name;
    draft.alters(name, &environment.standing.marks);
    draft.check_swept(name, &environment.standing.marks);
    let queue = batch.queues_of(name).next().map(|queue| format!("queue `{}`", queue.name));
    draft.check_idle(name, queue.or((environment.tasks > 0).then(|| "running jobs".to_owned())));
    check_drainable(draft, environment);
    let (spared, doomed): (Vec<&Queue>, Vec<&Queue>) =
        batch.queues_of(name).partition(|queue| batch.is_served_without(&queue.order, name));
    let doomed_names: Vec<_> = doomed.iter().map(|queue| queue.name.clone()).collect();

    doomed.iter().for_each(|queue| close(draft, goal, environment, queue));
    if !doomed.is_empty() {
        await_queues(draft, &doomed_names, goal.drain_timeout);
    }
    steps::disable_and_drain(draft, environment, doomed_names.clone(), goal.drain_timeout);
    for queue in spared {
        check_editable(draft, batch, queue, name);
        steps::detach(draft, queue, environment, (&queue.order, &queue.order.without(name)), State::Reattach);
    }
    doomed_names.iter().for_each(|queue| delete_queue(draft, queue));
    steps::delete(draft, environment);
    // A queue takes submissions again only once it has compute.
    draft.plan.undo_order =
        vec![vec![State::UndoDisableEnvironment.to_string()], vec![State::UndoDisableQueue.to_string()]];
    draft.plan.outputs = json!({ "compute_environment": name, "deleted_queues": doomed_names });
}

/// Stops submissions to a queue that has to go with the environment.
fn close(draft: &mut Draft<'_>, goal: &BatchDelete, environment: &Environment, queue: &Queue) {
    let (name, jobs) = (&queue.name, &queue.jobs);
    draft.alters(name, &queue.standing.marks);
    if goal.delete_queues != Some(true) {
        let message = format!("Queue `{name}` would be left without compute. It has {jobs}");
        return draft.refuse(
            "QueueWithoutCompute",
            message,
            "Give it another environment, or set `delete_queues: true`",
        );
    }

    if jobs.waiting > 0 && !environment.serves() {
        let message = format!(
            "Queue `{name}` has {jobs}, and `{}` is not taking jobs, so it would never be empty",
            environment.name
        );
        draft.refuse("JobsWouldNeverRun", message, "Cancel the waiting jobs, or let an environment run them");
    }
    stop_submissions(draft, queue);
}

fn stop_submissions(draft: &mut Draft<'_>, queue: &Queue) {
    let name = &queue.name;
    draft.check_unprotected(name, &queue.standing.marks);
    draft.warn(format!("When this was planned, queue `{name}` had {}", queue.jobs));
    if queue.standing.state == Switch::Enabled {
        let op = |to| SwitchQueue { queue: name.clone(), to, made_by: None };
        let step = Step::new(
            State::DisableQueue,
            Some(name.as_str()),
            format!("Stop submissions to queue `{name}`"),
            op(Switch::Disabled),
        );
        draft.add(step.undone_by(State::UndoDisableQueue, format!("Enable queue `{name}` again"), op(Switch::Enabled)));
    }
}

fn await_queues(draft: &mut Draft<'_>, queues: &[QueueName], timeout: Seconds) {
    let summary = format!("Wait up to {timeout} for the jobs in {} to end", listed(queues));
    draft.add(Step::new(
        State::AwaitQueues,
        None,
        summary,
        AwaitJobs { of: Awaited::Queues(queues.to_vec()), timeout },
    ));
}

fn delete_queue(draft: &mut Draft<'_>, queue: &QueueName) {
    let op = DeleteQueue { queue: queue.clone(), made_by: None };
    draft
        .add(Step::new(State::DeleteQueue, Some(queue.as_str()), format!("Delete queue `{queue}`"), op).irreversible());
}

fn plan_queue(draft: &mut Draft<'_>, batch: &BatchFacts, goal: &BatchDelete, named: &QueueName) {
    let Some(queue) = batch.queue(named.as_str()) else { return };
    let (name, jobs) = (&queue.name, &queue.jobs);
    draft.alters(name, &queue.standing.marks);
    draft.check_swept(name, &queue.standing.marks);
    if queue.has_service_jobs {
        let message = format!("Queue `{name}` is for SageMaker, whose jobs stepback cannot count");
        draft.refuse("NotOnEcs", message, "Drain and delete it by hand");
    }
    draft.check_idle(name, (jobs.running + jobs.waiting > 0).then_some(jobs));
    if jobs.waiting > 0 && !batch.is_served_without(&queue.order, &"".into()) {
        let message =
            format!("Queue `{name}` has {jobs}, and no environment is taking them, so it would never be empty");
        draft.refuse("JobsWouldNeverRun", message, "Cancel the waiting jobs, or let an environment run them");
    }
    stop_submissions(draft, queue);
    await_queues(draft, std::slice::from_ref(name), goal.drain_timeout);
    delete_queue(draft, name);
    draft.plan.outputs = json!({ "deleted_queues": [name] });
}
