//! Reads of stacks, their templates, resources and events.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Call, invalid, nested};
use crate::http::Answer;
use crate::resources::Resources;
use crate::resources::stacks::template::text;
use crate::resources::stacks::{Output, Settings, Stack, StackEvent, StackResource, StackStatus};

pub const PAGE_SIZE: usize = 100;

pub fn members(items: impl IntoIterator<Item = Value>) -> Value {
    json!({ "member": items.into_iter().collect::<Value>() })
}

pub fn time(at: Timestamp) -> String {
    format!("{at:.3}")
}

fn token(call: &Call<'_>) -> Answer<Option<usize>> {
    call.params.get("NextToken").map(str::parse).transpose().map_err(|_| invalid("Invalid NextToken"))
}

/// The page that the call asks for, and the token of the next.
pub fn page(call: &Call<'_>, items: impl Iterator<Item = Value>, size: usize) -> Answer<(Value, Option<usize>)> {
    let (start, size) = (token(call)?.unwrap_or_default(), size.max(1));
    let mut items = items.skip(start);
    Ok((members(items.by_ref().take(size)), items.next().map(|_| start.saturating_add(size))))
}

pub fn parameters(settings: &Settings) -> Value {
    members(settings.parameters.iter().map(|(key, value)| {
        let value = if settings.template.is_secret(key) { "****" } else { value };
        json!({ "ParameterKey": key, "ParameterValue": value, "ResolvedValue": settings.resolved.get(key) })
    }))
}

pub fn tags(settings: &Settings) -> Value {
    members(settings.tags.iter().map(|(key, value)| json!({ "Key": key, "Value": value })))
}

fn shape(all: &Resources, (id, stack): (&String, &Stack)) -> Value {
    let output = |(key, output): (&String, &Output)| {
        let Output { value, description, export } = output;
        json!({ "OutputKey": key, "OutputValue": value, "Description": description, "ExportName": export })
    };
    json!({
        "StackId": id,
        "StackName": stack.name,
        "ChangeSetId": stack.change_set,
        "Description": stack.settings.template.document()["Description"].as_str(),
        "CreationTime": time(stack.created_at),
        "LastUpdatedTime": stack.updated_at.map(time),
        "StackStatus": stack.status,
        "StackStatusReason": stack.reason,
        "DisableRollback": false,
        "Parameters": parameters(&stack.settings),
        "Outputs": members(stack.outputs.iter().map(output)),
        "Capabilities": { "member": stack.settings.capabilities },
        "RoleARN": stack.settings.role,
        "Tags": tags(&stack.settings),
        "ParentId": stack.parent,
        "RootId": nested::ancestors(all, id).last(),
    })
}

pub fn stacks(call: &mut Call<'_>) -> Answer {
    let all = call.world.resources();
    if call.params.get("StackName").is_some() {
        return Ok(json!({ "Stacks": members([shape(all, call.stack()?)]) }));
    }
    let live = all.stacks.iter().filter(|(_, stack)| stack.status != StackStatus::DeleteComplete);
    let (stacks, token) = page(call, live.map(|stack| shape(all, stack)), PAGE_SIZE)?;
    Ok(json!({ "Stacks": stacks, "NextToken": token }))
}

pub fn template(call: &mut Call<'_>) -> Answer {
    let body = call.stack()?.1.settings.template.body();
    Ok(json!({ "TemplateBody": body, "StagesAvailable": { "member": ["Original", "Processed"] } }))
}

pub fn template_summary(call: &mut Call<'_>) -> Answer {
    let template = match call.params.get("StackName") {
        Some(_) => call.stack()?.1.settings.template.clone(),
        None => call.template(None)?,
    };
    let parameter = |(key, declared): (&String, &Value)| {
        json!({
            "ParameterKey": key,
            "ParameterType": declared["Type"],
            "DefaultValue": text(&declared["Default"]).ok(),
            "NoEcho": template.is_secret(key),
            "Description": declared["Description"].as_str(),
        })
    };
    let types: BTreeSet<&str> = template.section("Resources").filter_map(|(_, own)| own["Type"].as_str()).collect();
    Ok(json!({
        "Version": "2010-09-09",
        "Description": template.document()["Description"].as_str(),
        "Metadata": template.document().get("Metadata").map(Value::to_string),
        "Parameters": members(template.section("Parameters").map(parameter)),
        "Capabilities": { "member": template.iam_capability() },
        "ResourceTypes": { "member": types },
        "DeclaredTransforms": members(template.transforms().iter().map(|own| own.get("Name").unwrap_or(own).clone())),
    }))
}

/// What both calls that list resources say of one. They have different names for its time.
pub fn resource((name, resource): (&String, &StackResource), time_field: &str) -> Value {
    json!({
        "LogicalResourceId": name,
        "PhysicalResourceId": Some(&resource.physical_id).filter(|id| !id.is_empty()),
        "ResourceType": resource.r#type,
        "ResourceStatus": resource.status,
        "ResourceStatusReason": resource.reason,
        time_field: time(resource.updated_at),
    })
}

pub fn resources(call: &mut Call<'_>) -> Answer {
    let (_, stack) = call.stack()?;
    let leftovers = stack.leftovers.iter().filter(|(name, _)| !stack.resources.contains_key(name));
    let all = stack.resources.iter().chain(leftovers.map(|(name, resource)| (name, resource)));
    let (summaries, token) = page(call, all.map(|own| resource(own, "LastUpdatedTimestamp")), PAGE_SIZE)?;
    Ok(json!({ "StackResourceSummaries": summaries, "NextToken": token }))
}

/// The token is an event's number, so that new events do not shift the pages.
pub fn events(call: &mut Call<'_>) -> Answer {
    let ((id, stack), newest) = (call.stack()?, token(call)?.map_or(u64::MAX, |number| number as u64));
    let shape = |event: &StackEvent| {
        json!({
            "EventId": format!("{}-{}-{}", event.logical_id, event.status, event.number),
            "StackId": id,
            "StackName": stack.name,
            "Timestamp": time(event.at),
            "LogicalResourceId": event.logical_id,
            "PhysicalResourceId": event.physical_id,
            "ResourceType": event.r#type,
            "ResourceStatus": event.status,
            "ResourceStatusReason": event.reason,
            "ClientRequestToken": event.token,
        })
    };
    let events = call.world.account.stack_events.get(id).into_iter().flatten();
    let mut events = events.rev().filter(|event| event.number <= newest);
    let page = members(events.by_ref().take(PAGE_SIZE).map(shape));
    Ok(json!({ "StackEvents": page, "NextToken": events.next().map(|event| event.number) }))
}
