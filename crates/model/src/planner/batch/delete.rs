//! Plans `batch-delete`.

use serde_json::json;

use super::{check_deletable, check_drainable, check_editable, find, steps};
use crate::batch::{BatchFacts, Environment, Queue, Switch};
use crate::batch_op::{AwaitJobs, Awaited, DeleteQueue, SwitchQueue};
use crate::plan::{State, Step};
use crate::planner::draft::Draft;
use crate::request::BatchDelete;
use crate::text::listed;

pub fn plan<'a>(draft: &mut Draft<'a>, batch: &'a BatchFacts, goal: &BatchDelete) {
    let Some(environment) = find(draft, batch, &goal.compute_environment) else { return };
    let namesakes: Vec<_> =
        batch.environments.iter().filter(|other| other.goes_by(&goal.compute_environment)).collect();
    if namesakes.len() > 1 {
        let message =
            format!("`{}` may mean {}", goal.compute_environment, listed(namesakes.iter().map(|other| &other.arn)));
        return draft.refuse("AmbiguousName", message, "Give the ARN of the one that should go");
    }
    let name = &environment.name;
    draft.alters(name, &environment.standing.marks);
    check_drainable(draft, environment);
    let (spared, doomed): (Vec<&Queue>, Vec<&Queue>) =
        batch.queues_of(name).partition(|queue| batch.is_served_without(&queue.order, name));
    let doomed_names: Vec<_> = doomed.iter().map(|queue| queue.name.clone()).collect();

    doomed.iter().for_each(|queue| close(draft, goal, environment, queue));
    if !doomed.is_empty() {
        let summary = format!("Wait up to {} for the jobs in {} to end", goal.drain_timeout, listed(&doomed_names));
        draft.add(Step::new(
            State::AwaitQueues,
            None,
            summary,
            AwaitJobs { of: Awaited::Queues(doomed_names.clone()), timeout: goal.drain_timeout },
        ));
    }
    steps::disable_and_drain(draft, environment, doomed_names.clone(), goal.drain_timeout);
    for queue in spared {
        check_editable(draft, batch, queue, name);
        steps::detach(draft, queue, environment, (&queue.order, &queue.order.without(name)), State::Reattach);
    }
    for queue in &doomed_names {
        let op = DeleteQueue { queue: queue.clone(), made_by: None };
        draft.add(
            Step::new(State::DeleteQueue, Some(queue.as_str()), format!("Delete queue `{queue}`"), op).irreversible(),
        );
    }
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
    if !goal.delete_queues {
        let message = format!("Queue `{name}` would be left without compute. It has {jobs}");
        return draft.refuse(
            "QueueWithoutCompute",
            message,
            "Give it another environment, or set `delete_queues: true`",
        );
    }
    check_deletable(draft, name, &queue.standing.marks);
    draft.warn(format!("When this was planned, queue `{name}` had {jobs}"));
    if jobs.waiting > 0 && !environment.serves() {
        let message = format!(
            "Queue `{name}` has {jobs}, and `{}` is not taking jobs, so it would never be empty",
            environment.name
        );
        draft.refuse("JobsWouldNeverRun", message, "Cancel the waiting jobs, or let an environment run them");
    }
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
