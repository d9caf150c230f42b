//! Asks CloudFormation whether a stack owns a resource. It does not tag Batch's resources, routes,
//! associations, attachments or records.

use std::collections::BTreeMap;

use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::types::{ResourceStatus, StackStatus};
use stepback_aws::Classify;
use stepback_core::{Context, Permission};
use stepback_model::error::Result;

pub const STACK_PERMISSIONS: Permission = Permission::reads(&[
    "cloudformation:DescribeStackResources",
    "cloudformation:DescribeStacks",
    "cloudformation:ListStackResources",
]);

/// For more resources than this, every stack is read instead. CloudFormation would throttle a longer burst of
/// questions, and each retry would start them all again.
const MOST_ASKED_SINGLY: usize = 10;

/// The name of the stack that has the resource with this physical id and type, such as `AWS::EC2::Route`.
pub async fn stack_owning(cx: &Context, physical_id: &str, kind: &str) -> Result<Option<String>> {
    Ok(stacks_owning(cx, &[(physical_id, kind)]).await?.remove(physical_id))
}

/// The same for several resources. Gives the stack's name by the physical id of each that has one.
pub async fn stacks_owning(cx: &Context, resources: &[(&str, &str)]) -> Result<BTreeMap<String, String>> {
    let client = cx.client(Client::new);
    if resources.len() > MOST_ASKED_SINGLY {
        return search_all_stacks(&client, resources).await;
    }
    let mut owners = BTreeMap::new();
    for (id, kind) in resources {
        match ask(&client, id, kind).await? {
            Answer::Stack(name) => drop(owners.insert((*id).to_owned(), name)),
            Answer::NoStack => {}
            Answer::Unclear => return search_all_stacks(&client, resources).await,
        }
    }
    Ok(owners)
}

enum Answer {
    Stack(String),
    NoStack,
    /// CloudFormation names only one stack, which may be a deleted one, and lists only 100 of its resources.
    Unclear,
}

async fn ask(client: &Client, id: &str, kind: &str) -> Result<Answer> {
    let reply = match client.describe_stack_resources().physical_resource_id(id).send().await.classify() {
        Err(error) if error.code == "ValidationError" => {
            let has_no_owner = error.message.contains(id) && error.message.contains("does not exist");
            return Ok(if has_no_owner { Answer::NoStack } else { Answer::Unclear });
        }
        reply => reply?,
    };
    let found = reply.stack_resources().iter().find(|one| {
        one.physical_resource_id() == Some(id) && one.resource_type() == Some(kind) && is_held(one.resource_status())
    });
    Ok(found.and_then(|one| one.stack_name()).map_or(Answer::Unclear, |name| Answer::Stack(name.to_owned())))
}

/// `DELETE_SKIPPED` is a resource that its stack has retained and let go of.
fn is_held(status: Option<&ResourceStatus>) -> bool {
    !matches!(status, Some(ResourceStatus::DeleteComplete | ResourceStatus::DeleteSkipped))
}

async fn search_all_stacks(client: &Client, resources: &[(&str, &str)]) -> Result<BTreeMap<String, String>> {
    let mut owners = BTreeMap::new();
    let stacks = client.describe_stacks().into_paginator().items().send().try_collect().await.classify()?;
    for stack in stacks.iter().filter(|stack| stack.stack_status() != Some(&StackStatus::DeleteComplete)) {
        let Some((stack_id, name)) = stack.stack_id().zip(stack.stack_name()) else { continue };
        let listed = client.list_stack_resources().stack_name(stack_id).into_paginator().items().send();
        for one in listed.try_collect().await.classify()?.iter().filter(|one| is_held(one.resource_status())) {
            let wanted = one.physical_resource_id().zip(one.resource_type()).filter(|own| resources.contains(own));
            owners.extend(wanted.map(|(id, _)| (id.to_owned(), name.to_owned())));
        }
    }
    Ok(owners)
}
