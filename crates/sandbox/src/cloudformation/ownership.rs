//! Which stack a resource belongs to.

use std::sync::Arc;

use serde_json::json;

use super::describe::{members, resource};
use super::{Call, in_ec2, invalid};
use crate::Account;
use crate::http::Answer;
use crate::resources::stacks::{Stack, StackResource, StackStatus, Template};

const MOST_LISTED: usize = 100;

/// A deleted stack still lists what it had.
fn listed(stack: &Stack) -> impl Iterator<Item = (&String, &StackResource)> {
    let is_deleted =
        matches!(stack.status, StackStatus::DeleteInProgress | StackStatus::DeleteFailed | StackStatus::DeleteComplete);
    let others = stack.leftovers.iter().chain(stack.former.iter().filter(move |_| is_deleted));
    stack.resources.iter().chain(others.map(|(name, resource)| (name, resource)))
}

/// An id that several stacks share finds only one of them.
pub fn describe(call: &mut Call<'_>) -> Answer {
    let (id, stack) = match (call.params.get("StackName"), call.params.get("PhysicalResourceId")) {
        (Some(_), None) => call.stack()?,
        (None, Some(wanted)) => (call.world.resources().stacks.iter())
            .find(|(_, stack)| listed(stack).any(|(_, resource)| resource.physical_id == wanted))
            .ok_or_else(|| invalid(format!("Stack for {wanted} does not exist")))?,
        _ => return Err(invalid("Exactly one of StackName and PhysicalResourceId must be specified")),
    };
    let shape = |own| {
        let mut shape = resource(own, "Timestamp");
        (shape["StackId"], shape["StackName"]) = (json!(id), json!(stack.name));
        shape
    };
    let only = call.params.get("LogicalResourceId");
    let wanted = listed(stack).filter(|(name, _)| only.is_none_or(|only| only == *name));
    Ok(json!({ "StackResources": members(wanted.take(MOST_LISTED).map(shape)) }))
}

impl Account {
    /// Makes something that exists a resource of a stack, which is created if need be. It is tagged if AWS would tag it.
    pub fn put_in_stack(&mut self, stack_name: &str, logical_id: &str, r#type: &str, physical_id: &str) {
        let known = self.resources.stack(stack_name).map(|(id, stack)| (id.clone(), stack.clone()));
        let (id, mut stack) = known.unwrap_or_else(|| {
            let path = format!("stack/{stack_name}/00000000-0000-4000-8000-{:012}", self.resources.stacks.len());
            (
                self.arn("cloudformation", &path),
                Stack { name: stack_name.into(), created_at: self.clock, ..Stack::default() },
            )
        });
        stack.settings.template = Arc::new(Template::with_resource(&stack.settings.template, logical_id, r#type));
        let mut resource = StackResource {
            r#type: r#type.to_owned(),
            physical_id: physical_id.to_owned(),
            properties: json!({}),
            status: "CREATE_COMPLETE".into(),
            updated_at: self.clock,
            ..StackResource::default()
        };
        in_ec2::add_attributes(&self.resources, &mut resource);
        in_ec2::tag(self.resources_mut(), (&id, &stack.settings.tags), logical_id, &resource);
        stack.resources.insert(logical_id.to_owned(), resource);
        self.resources_mut().stacks.insert(id, stack);
    }
}
