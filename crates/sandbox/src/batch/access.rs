//! What IAM is asked about each of Batch's calls.

use serde_json::Value;

use super::{ENVIRONMENT, QUEUE, arn, entries, lives, short};
use crate::Account;
use crate::iam::Access;

const NAMING_FIELDS: [(&str, &str); 5] = [
    ("computeEnvironmentName", ENVIRONMENT),
    ("computeEnvironment", ENVIRONMENT),
    ("jobQueueName", QUEUE),
    ("jobQueue", QUEUE),
    ("jobDefinition", "job-definition"),
];

/// The names of the environments and queues that a call acts on.
pub fn named(body: &Value) -> Vec<String> {
    let fields = NAMING_FIELDS.iter().map(|(field, _)| *field).chain(["resourceArn"]);
    fields.filter_map(|field| Some(short(body.get(field)?).to_owned())).collect()
}

pub fn accesses(account: &Account, name: &str, body: &Value) -> Vec<Access> {
    let action = format!("batch:{name}");
    if name.starts_with("Describe") || name.starts_with("List") {
        return vec![Access::new(action, "*")];
    }
    let tags = || body["tags"].as_object().into_iter().flatten();
    let on = |action: &str, kind: &str, name: &str| {
        let own = lives(&account.resources.batch, kind).remove(name).into_iter().flat_map(|life| &life.tags);
        let own = own.map(|(key, value)| (format!("aws:ResourceTag/{key}"), value.as_str()));
        let asked = tags().map(|(key, value)| (format!("aws:RequestTag/{key}"), value.as_str().unwrap_or_default()));
        let access = Access::new(action, arn(account, kind, name));
        own.chain(asked).fold(access, |access, (key, value)| access.with(&key, value))
    };
    if let Some(arn) = body["resourceArn"].as_str() {
        let kind = if arn.contains(":job-queue/") { QUEUE } else { ENVIRONMENT };
        let access = on(&action, kind, short(&body["resourceArn"]));
        let keys =
            tags().map(|(key, _)| key.as_str()).chain(entries(&body["tagKeys"]).iter().filter_map(Value::as_str));
        return vec![keys.fold(access, |access, key| access.with("aws:TagKeys", key))];
    }
    let named = || NAMING_FIELDS.iter().filter_map(|(field, kind)| Some((*kind, short(body.get(field)?))));
    let places = entries(&body["computeEnvironmentOrder"]).iter();
    let in_order = places.map(|place| (ENVIRONMENT, short(&place["computeEnvironment"])));
    let mut accesses: Vec<Access> = named().chain(in_order).map(|(kind, name)| on(&action, kind, name)).collect();
    let tagged = named().filter(|_| body["tags"].is_object());
    accesses.extend(tagged.map(|(kind, name)| on("batch:TagResource", kind, name)));

    let resources = &body["computeResources"];
    let tagged = named().filter(|_| resources["capacityTags"].is_object());
    accesses.extend(tagged.map(|(kind, name)| on("batch:SetCapacityTags", kind, name)));
    // An instance profile stands for the role of the same name.
    let of_provider = &resources["managedInstancesProvider"]["infrastructureRoleArn"];
    let roles = [&body["serviceRole"], &resources["instanceRole"], &resources["spotIamFleetRole"], of_provider];
    let passed = roles.into_iter().filter(|role| role.is_string());
    accesses.extend(
        passed.map(|role| Access::new("iam:PassRole", format!("arn:aws:iam::{}:role/{}", account.id, short(role)))),
    );
    accesses
}
