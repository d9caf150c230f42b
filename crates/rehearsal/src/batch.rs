//! The Batch side of the checks: what is compared, what a request wants, and P5.

use serde_json::Value;
use stepback_model::request::{BatchDelete, BatchReplace, BatchTarget, Replacement};
use stepback_model::tags::{self, ManagedTags, Marks};
use stepback_sandbox::resources::batch::{Batch, Environment, JobState, Life, Status};

use crate::inventory::EXISTENCE;

/// Each value by its resource and aspect.
pub fn inventory(batch: &Batch) -> Vec<(&str, String, String)> {
    let of_life = |life: &Life| {
        let status = (life.status == Status::Deleting).then(|| ("status".to_owned(), "deleting".to_owned()));
        let tags = life.tags.iter().map(|(key, value)| (format!("tag {key}"), value.clone()));
        [(EXISTENCE.to_owned(), "there".to_owned()), ("state".to_owned(), life.state().to_owned())]
            .into_iter()
            .chain(status)
            .chain(tags)
            .collect::<Vec<_>>()
    };
    let mut values = Vec::new();
    for (name, environment) in batch.environments.iter().filter(|(_, environment)| environment.life.is_there()) {
        let mut definition = environment.definition.clone();
        definition.sort_all_objects();
        let own = [("definition".to_owned(), definition.to_string())];
        values.extend(
            of_life(&environment.life).into_iter().chain(own).map(|(aspect, value)| (name.as_str(), aspect, value)),
        );
    }
    for (name, queue) in batch.queues.iter().filter(|(_, queue)| queue.life.is_there()) {
        let own = [
            ("environments".to_owned(), format!("{:?}", queue.order)),
            ("priority".to_owned(), queue.priority.to_string()),
        ];
        values
            .extend(of_life(&queue.life).into_iter().chain(own).map(|(aspect, value)| (name.as_str(), aspect, value)));
    }
    values
}

/// The environment that a name means: among several, the one in a queue.
fn meant<'a>(batch: &'a Batch, wanted: &str) -> Option<(&'a String, &'a Environment)> {
    let goes_by = |name: &String, life: &Life| {
        life.is_there() && (name == wanted || life.tags.get(tags::NAME).is_some_and(|tag| tag == wanted))
    };
    let named = batch.environments.iter().filter(|(name, environment)| goes_by(name, &environment.life));
    named.max_by_key(|(name, environment)| {
        (batch.queues.values().any(|queue| queue.uses(name)), !environment.life.disabled)
    })
}

pub fn replace_shortfalls(goal: &BatchReplace, before: &Batch, after: &Batch) -> Vec<String> {
    let wanted = if let Replacement::To(name) = &goal.replacement { name } else { &goal.compute_environment };
    let (Some((old_name, old)), Some((new_name, new))) =
        (meant(before, goal.compute_environment.as_str()), meant(after, wanted.as_str()))
    else {
        return vec![format!("nothing goes by the name {wanted}")];
    };
    let mut found = Vec::new();
    let mut require = |is_met: bool, what: String| found.extend((!is_met).then_some(what));
    require(
        new.life.status == Status::Valid && (new_name == old_name || !new.life.disabled),
        format!("{new_name} does not take jobs"),
    );
    if let Replacement::Set(set) = &goal.replacement {
        let mut expected = old.definition.clone();
        set.iter().for_each(|(field, value)| expected["computeResources"][field] = value.clone());
        expected["computeResources"]
            .as_object_mut()
            .into_iter()
            .for_each(|resources| resources.retain(|_, value| *value != Value::Null));
        // Only the image that the request names may be in force.
        let resources = &mut expected["computeResources"];
        let names_override = set.get("ec2Configuration").is_some_and(|all| all.to_string().contains("imageIdOverride"));
        if set.get("imageId").is_some_and(Value::is_string) {
            let images = resources.get_mut("ec2Configuration").and_then(Value::as_array_mut).into_iter().flatten();
            images.filter_map(Value::as_object_mut).for_each(|image| drop(image.shift_remove("imageIdOverride")));
        } else if let Some(resources) = resources.as_object_mut().filter(|_| names_override) {
            resources.shift_remove("imageId");
        }
        require(new.definition == expected, format!("{new_name} is {}, not {expected}", new.definition));
        // No other tool manages the copy, so it must not say so.
        let managed = ManagedTags::parse(ManagedTags::DEFAULT);
        let mut own_tags = old.life.tags.iter().filter(|(key, value)| {
            let is_claim = Marks::read([(key.as_str(), value.as_str())], &managed).managed_by.is_some();
            !key.starts_with("aws:") && !key.starts_with("stepback:") && !is_claim
        });
        require(
            own_tags.all(|(key, value)| new.life.tags.get(key) == Some(value)),
            format!("{new_name} lacks a tag of {old_name}"),
        );
    }
    for (name, queue) in before.queues.iter().filter(|(_, queue)| queue.life.is_there()) {
        let mut expected = queue.order.clone();
        expected.retain(|_, environment| environment != new_name || new_name == old_name || !queue.uses(old_name));
        expected
            .values_mut()
            .filter(|environment| *environment == old_name)
            .for_each(|environment| environment.clone_from(new_name));
        let is_right = after.queues.get(name).is_some_and(|now| {
            (&now.order, now.priority, now.life.disabled) == (&expected, queue.priority, queue.life.disabled)
        });
        require(is_right, format!("queue {name} is not as it should be"));
    }
    let kept = after.environments.get(old_name).map(|old| &old.life).filter(|life| life.is_there());
    let is_right = match (goal.keep_old, kept) {
        (Some(keep), _) => kept.is_some() == keep,
        (None, Some(life)) => {
            life.disabled && [tags::EXPIRES, tags::PROTECT].iter().any(|key| life.tags.contains_key(*key))
        }
        (None, None) => after
            .jobs
            .values()
            .any(|job| job.state == JobState::Succeeded && job.environment.as_ref() == Some(new_name)),
    };
    require(new_name == old_name || is_right, format!("{old_name} was not kept or deleted as it should be"));
    found
}

pub fn delete_shortfalls(goal: &BatchDelete, before: &Batch, after: &Batch) -> Vec<String> {
    let environment = match &goal.target {
        BatchTarget::ComputeEnvironment(environment) => environment,
        BatchTarget::JobQueue(name) => {
            let is_there = after.queues.get(name.as_str()).is_some_and(|queue| queue.life.is_there());
            return is_there.then(|| format!("{name} is still there")).into_iter().collect();
        }
    };
    let Some((name, _)) = meant(before, environment.as_str()) else { return Vec::new() };
    let mut found: Vec<String> = after
        .environments
        .get(name)
        .filter(|left| left.life.is_there())
        .map(|_| format!("{name} is still there"))
        .into_iter()
        .collect();
    for (queue_name, queue) in before.queues.iter().filter(|(_, queue)| queue.life.is_there()) {
        let mut rest = queue.clone();
        rest.order.retain(|_, environment| environment != name);
        let expected = (!queue.uses(name) || before.serving(&rest).is_some()).then_some(&rest.order);
        if after.queues.get(queue_name).filter(|now| now.life.is_there()).map(|now| &now.order) != expected {
            found.push(format!("queue {queue_name} is not as it should be"));
        }
    }
    found
}

/// What one write has done to queues and jobs. Batch's own doings neither stall a queue nor kill a job.
pub fn outages(before: &Batch, after: &Batch) -> Vec<String> {
    let mut found = Vec::new();
    for (name, queue) in after.queues.iter().filter(|(name, queue)| after.serving(queue).is_none() && !is_canary(name))
    {
        let has_work = !queue.life.disabled
            || after.jobs.values().any(|job| job.queue == *name && job.state == JobState::Runnable);
        let was_served = before.queues.get(name).is_some_and(|old| before.serving(old).is_some());
        found.extend((has_work && was_served).then(|| format!("left queue {name} without compute")));
    }
    let killed = after.jobs.iter().filter(|(id, job)| {
        job.state == JobState::Killed && before.jobs.get(*id) != Some(job) && !is_canary(&job.queue)
    });
    found.extend(killed.map(|(_, job)| format!("killed job {}", job.name)));
    found
}

fn is_canary(queue: &str) -> bool {
    queue.starts_with(stepback_model::batch::CANARY_PREFIX)
}

pub fn rejected_jobs(batch: &Batch) -> Vec<String> {
    batch
        .jobs
        .values()
        .filter(|job| job.state == JobState::Rejected)
        .map(|job| format!("queue {} did not take job {}", job.queue, job.name))
        .collect()
}
