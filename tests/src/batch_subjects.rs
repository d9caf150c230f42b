//! Batch requests with the accounts that they are swept on. In each, jobs run and more keep coming.

use serde_json::{Value, json};
use stepback_rehearsal::Subject;
use stepback_sandbox::Account;
use stepback_sandbox::resources::batch::{Batch, Environment, Queue};
use stepback_sandbox::sample::*;

use crate::stage::{batch_account, with};
use crate::subjects::subject_on;

pub fn account_with(edit: impl FnOnce(&mut Batch)) -> Account {
    let mut account = batch_account();
    edit(&mut account.resources_mut().batch);
    account
}

/// The jobs are shorter than the sample's, since every poll of a drain takes a sweep's time.
fn subject(edit: impl FnOnce(&mut Batch), request: Value) -> Subject {
    let account = account_with(|batch| {
        batch.jobs.retain(|name, _| name.as_str() < "feed-07" || name.starts_with("nightly"));
        batch.jobs.values_mut().for_each(|job| job.seconds = if job.name.starts_with("nightly") { 150 } else { 70 });
        edit(batch);
    });
    subject_on(account, &request)
}

pub fn replace(set: Value) -> Value {
    json!({ "workflow": "batch-replace", "compute_environment": ENVIRONMENT, "set": set })
}

pub fn in_place(set: Value) -> Value {
    with(replace(set), json!({ "strategy": "in-place" }))
}

pub fn add_group(number: u8) -> Value {
    replace(json!({ "security_group_ids": [SECURITY_GROUP, format!("sg-0c00000000000000{number}")] }))
}

pub fn delete() -> Value {
    json!({ "workflow": "batch-delete", "compute_environment": ENVIRONMENT, "delete_queues": true })
}

pub fn environment(batch: &mut Batch) -> &mut Environment {
    batch.environments.get_mut(ENVIRONMENT).unwrap()
}

pub fn add_environment(batch: &mut Batch, name: &str) {
    let copy = environment(batch).clone();
    batch.environments.insert(name.into(), copy);
}

/// Sets a queue's environments, with order numbers 10, 20 and 30, and adds those that are not there.
pub fn set_queue(batch: &mut Batch, name: &str, environments: &[&str]) {
    for other in environments.iter().filter(|other| **other != ENVIRONMENT) {
        add_environment(batch, other);
    }
    let order = (1..).map(|place| place * 10).zip(environments.iter().map(ToString::to_string)).collect();
    batch.queues.insert(name.into(), Queue { priority: 5, order, ..Queue::default() });
}

pub fn as_it_is(_: &mut Batch) {}

pub fn no_jobs(batch: &mut Batch) {
    batch.jobs.clear();
}

/// `edit`, in an account without jobs.
pub fn idle(edit: impl Fn(&mut Batch)) -> impl Fn(&mut Batch) {
    move |batch| {
        edit(batch);
        no_jobs(batch);
    }
}

pub fn long_job(seconds: u32) -> impl Fn(&mut Batch) {
    move |batch| batch.jobs.get_mut("nightly-stock").unwrap().seconds = seconds
}

/// Gives the environment this tag, if there is a value.
pub fn tagged(key: &str, value: Option<&str>) -> impl Fn(&mut Batch) {
    move |batch| environment(batch).life.tags.extend(value.map(|value| (key.into(), value.into())))
}

pub fn on_eks(batch: &mut Batch) {
    environment(batch).definition["eksConfiguration"] = json!({ "kubernetesNamespace": "a" });
}

fn three_queues(batch: &mut Batch) {
    set_queue(batch, "reports", &["spare", ENVIRONMENT]);
    set_queue(batch, "urgent", &[ENVIRONMENT, "spare"]);
    batch.jobs.get_mut("nightly-stock").unwrap().queue = "urgent".into();
}

fn full_queue(batch: &mut Batch) {
    set_queue(batch, QUEUE, &[ENVIRONMENT, "second", "third"]);
}

pub fn fargate(batch: &mut Batch) {
    environment(batch).definition["computeResources"] =
        json!({ "type": "FARGATE", "maxvCpus": 16, "subnets": [APP_A], "securityGroupIds": [SECURITY_GROUP] });
}

pub fn spot(batch: &mut Batch) {
    let definition = &mut environment(batch).definition;
    let more = json!({ "type": "SPOT", "allocationStrategy": "SPOT_PRICE_CAPACITY_OPTIMIZED", "bidPercentage": 80, "launchTemplate": { "launchTemplateName": "big-disk" } });
    definition["computeResources"] = with(definition["computeResources"].take(), more);
    definition["updatePolicy"] = json!({ "terminateJobsOnUpdate": false, "jobExecutionTimeoutMinutes": 60 });
}

pub fn replace_one_queue() -> Subject {
    subject(as_it_is, add_group(2))
}

/// No job succeeds on the copy, so the old environment is kept.
pub fn replace_idle() -> Subject {
    subject(no_jobs, add_group(2))
}

pub fn replace_three_queues() -> Subject {
    subject(three_queues, add_group(2))
}

/// By an existing environment, which its undo must leave enabled.
pub fn replace_full_queue() -> Subject {
    let edit = |batch: &mut Batch| {
        full_queue(batch);
        add_environment(batch, "green");
    };
    subject(edit, json!({ "workflow": "batch-replace", "compute_environment": ENVIRONMENT, "to": "green" }))
}

/// This one goes in place.
pub fn replace_fargate() -> Subject {
    subject(fargate, add_group(2))
}

/// With a canary, and an update policy to copy.
pub fn replace_spot() -> Subject {
    subject(spot, with(add_group(2), json!({ "canary": JOB_DEFINITION })))
}

pub fn delete_one_queue() -> Subject {
    subject(as_it_is, delete())
}

pub fn delete_three_queues() -> Subject {
    subject(three_queues, delete())
}

pub fn delete_full_queue() -> Subject {
    subject(full_queue, delete())
}

pub fn delete_fargate() -> Subject {
    subject(fargate, delete())
}

pub fn delete_spot() -> Subject {
    subject(spot, delete())
}
