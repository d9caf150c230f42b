//! The locks of a change to a compute environment.

use serde_json::{Value, json};
use stepback_core::Workflow;
use stepback_model::ids::LockKey;
use stepback_statemachines::batch_delete::BatchDelete;

use crate::planning::request;

fn environment(name: &str, stack: &str) -> Value {
    json!({
        "name": name,
        "arn": format!("arn:{name}"),
        "readiness": { "state": "ENABLED", "status": "VALID", "reason": "" },
        "marks": { "managed_by": { "stack": stack } },
        "definition": {},
        "tag_count": 0,
        "tasks": 0,
        "desired_vcpus": 0,
    })
}

#[test]
fn an_environment_takes_the_lock_of_its_own_stack() {
    let environments = [environment("etl", "data"), environment("other", "shop")];
    let facts = json!({ "environments": environments, "queues": [], "has_canary": false });
    let deletion = BatchDelete::of(&request("workflow: batch-delete\ncompute_environment: etl")).expect("its fields");
    let keys = deletion.query().locks(&serde_json::from_value(facts).expect("facts"));
    assert_eq!(keys, [LockKey::of("environment", "etl"), LockKey::of("stack", "data")].into());
}
