//! What `done` means for `batch-replace`.

use serde_json::{Map, Value};
use stepback_core::Service;
use stepback_model::tags::{self, ManagedTags, Marks};
use stepback_rehearsal::{Allowances, Done, Evidence};
use stepback_sandbox::resources::Resources;
use stepback_sandbox::resources::batch::{Batch, JobState, Status};

use super::fields::{BatchReplace, Replacement};
use crate::batch::done::{COMPUTE_ENVIRONMENTS, drains_and_deletes, meant};

impl Done for BatchReplace {
    fn shortfalls(&self, evidence: &Evidence<'_>) -> Vec<String> {
        shortfalls(self, &evidence.before.batch, &evidence.after.batch)
    }

    /// The successor of an environment that is in no queue is in none either.
    fn needs(&self, id: &str, all: &Resources) -> bool {
        meant(&all.batch, self.compute_environment.as_str()).is_some_and(|(name, _)| name == id)
    }

    fn allowances() -> Allowances {
        const INSPECT: &str = stepback_batch::Batch::INSPECT.name;
        // They only give the plan the names of subnets and groups.
        let optional_reads = &[(INSPECT, "ec2:DescribeSecurityGroups"), (INSPECT, "ec2:DescribeSubnets")];
        Allowances { optional_reads, ..drains_and_deletes() }
    }

    fn topics(&self) -> Vec<String> {
        vec![COMPUTE_ENVIRONMENTS.to_owned()]
    }

    fn supersedes(&self) -> Vec<String> {
        self.topics()
    }
}

fn shortfalls(goal: &BatchReplace, before: &Batch, after: &Batch) -> Vec<String> {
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
        let expected = expected_definition(&old.definition, set);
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

/// The old definition with the fields that the request sets.
fn expected_definition(old: &Value, set: &Map<String, Value>) -> Value {
    let mut expected = old.clone();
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
    expected
}
