//! Job queues, and submitting to them.

use std::collections::BTreeMap;

use serde_json::json;

use super::environments::is_fargate;
use super::{Call, QUEUE, arn, entries, refuse, short};
use crate::conditions::delay;
use crate::http::Answer;
use crate::resources::batch::{Job, JobState, Queue, Status};

fn read_order(call: &Call<'_>) -> Answer<BTreeMap<i64, String>> {
    let places = entries(&call.body["computeEnvironmentOrder"]);
    let order: BTreeMap<i64, String> = places
        .iter()
        .filter_map(|place| Some((place["order"].as_i64()?, short(&place["computeEnvironment"]).to_owned())))
        .collect();
    if order.len() != places.len() || !(1..=3).contains(&order.len()) {
        return refuse("A job queue needs one to three compute environments, each with an order number of its own");
    }
    let mut kinds = Vec::new();
    for name in order.values() {
        let Some(environment) = call.batch().environments.get(name).filter(|one| one.life.status == Status::Valid)
        else {
            let rule = "It must be valid before attaching it to the job queue";
            return refuse(format!("Compute Environment {name} is not valid. {rule}"));
        };
        kinds.push(is_fargate(&environment.definition));
    }
    if kinds.contains(&true) && kinds.contains(&false) {
        refuse("EC2 and Fargate compute environments cannot be mixed")
    } else {
        Ok(order)
    }
}

fn save(call: &mut Call<'_>, name: &str, queue: Queue) -> Answer {
    call.batch_mut().queues.insert(name.to_owned(), queue);
    Ok(json!({ "jobQueueName": name, "jobQueueArn": arn(&call.world.account, QUEUE, name) }))
}

pub fn create(call: &mut Call<'_>) -> Answer {
    let name = call.body["jobQueueName"].as_str().unwrap_or_default();
    let mut life = call.new_life(QUEUE, name)?;
    let (order, Some(priority)) = (read_order(call)?, call.body["priority"].as_i64()) else {
        return refuse("priority is required");
    };
    life.until = Some(call.world.later(delay::QUEUE_CHANGE));
    save(call, name, Queue { life, priority, order, kind: None })
}

pub fn update(call: &mut Call<'_>) -> Answer {
    let name = short(&call.body["jobQueue"]);
    call.check_updatable(QUEUE, name)?;
    let mut queue = call.batch().queues.get(name).cloned().unwrap_or_default();
    if call.body.get("computeEnvironmentOrder").is_some() {
        let before = std::mem::replace(&mut queue.order, read_order(call)?);
        for left in before.values().filter(|environment| !queue.uses(environment)) {
            // AWS's guides disagree on whether its jobs survive this, so here they do not.
            call.batch_mut().kill(|job| job.queue == name && job.environment.as_ref() == Some(left));
            let attached_until = Some(call.world.later(delay::QUEUE_RELATIONSHIP));
            call.batch_mut().environments.entry(left.clone()).and_modify(|left| left.attached_until = attached_until);
        }
    }
    queue.priority = call.body["priority"].as_i64().unwrap_or(queue.priority);
    call.switch(&mut queue.life);
    queue.life.until = Some(call.world.later(delay::QUEUE_CHANGE));
    save(call, name, queue)
}

pub fn delete(call: &mut Call<'_>) -> Answer {
    let name = short(&call.body["jobQueue"]);
    call.check_deletable(QUEUE, name)?;
    let mut queue = call.batch().queues.get(name).cloned().unwrap_or_default();
    call.batch_mut().kill(|job| job.queue == name);
    (queue.life.status, queue.life.until) = (Status::Deleting, Some(call.world.later(delay::BATCH_DELETION)));
    save(call, name, queue).map(|_| json!({}))
}

pub fn submit(call: &mut Call<'_>) -> Answer {
    let (name, queue) = (call.body["jobName"].as_str().unwrap_or_default(), short(&call.body["jobQueue"]));
    let definition = short(&call.body["jobDefinition"]).trim_end_matches(":1");
    let Some(seconds) = call.batch().job_definitions.get(definition).copied() else {
        return refuse(format!("JobDefinition {definition} does not exist"));
    };
    if !call.batch().queues.get(queue).is_some_and(|queue| queue.life.is_usable()) {
        return refuse(format!("JobQueue {queue} not found or not enabled"));
    }
    let job = Job {
        fails: call.fails_later,
        state: JobState::Runnable,
        until: None,
        ..Job::expected(name, queue, call.world.now(), seconds)
    };
    let id = call.world.new_id("");
    call.batch_mut().jobs.insert(id.clone(), job);
    Ok(json!({ "jobId": id, "jobName": name, "jobArn": arn(&call.world.account, "job", &id) }))
}
