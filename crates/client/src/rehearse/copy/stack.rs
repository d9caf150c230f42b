//! A stack with its template, parameters and resources.

use aws_sdk_cloudformation::types::{Stack, StackResourceSummary, TemplateStage};
use serde_json::json;
use stepback_aws::{Classify, unless_code};
use stepback_cloudformation::StackName;
use stepback_cloudformation::read::is_updatable;
use stepback_model::report::Engine;
use stepback_sandbox::ExistingStack;
use stepback_sandbox::resources::stacks::{NESTED_STACK, StackStatus};

use super::{Replica, gather, owned, unreadable};
use crate::client::Client;
use crate::error::{Error, Result};

pub async fn copy(client: &Client, name: &StackName, replica: &mut Replica) -> Result<()> {
    let cloudformation = aws_sdk_cloudformation::Client::new(&client.config);
    let reply = cloudformation.describe_stacks().stack_name(name).send().await.classify();
    // This is how CloudFormation says that there is none.
    let reply = unless_code(reply, "ValidationError").map_err(unreadable("stack"))?;
    let Some(stack) = reply.iter().flat_map(|reply| reply.stacks()).next() else { return Ok(()) };
    let mut existing = described(name, stack)?;

    let template = cloudformation.get_template().stack_name(name).template_stage(TemplateStage::Original).send().await;
    existing.template = template.classify().map_err(unreadable("template"))?.template_body.unwrap_or_default();
    let resources = cloudformation.list_stack_resources().stack_name(name).into_paginator().items().send();
    let resources = gather("stack resources", resources).await?;
    existing.physical_ids = resources.iter().filter_map(physical_id).collect();
    let is_custom = |kind: &str| kind.starts_with("Custom::") || kind == "AWS::CloudFormation::CustomResource";
    if resources.iter().filter_map(|resource| resource.resource_type()).any(is_custom) {
        replica
            .notes
            .push(format!("The custom resources of stack `{}` are not run. Each is taken to succeed", name.short()));
    }
    let nested = resources.iter().filter(|resource| resource.resource_type() == Some(NESTED_STACK));
    for (_, id) in nested.filter_map(physical_id) {
        Box::pin(copy(client, &id.as_str().into(), replica)).await?;
    }
    if existing.template.contains("ImportValue") {
        let exports = gather("exports", cloudformation.list_exports().into_paginator().items().send()).await?;
        replica.account.exports.extend(exports.into_iter().filter_map(|export| export.name.zip(export.value)));
    }
    // The sandbox asks for a service role as Step Functions does, and `direct` needs none.
    if existing.role.is_none() && client.engine() == Engine::Direct {
        existing.role = Some(format!("arn:aws:iam::{}:role/your-own-rights", client.place.account));
        if stack.parent_id().is_none() {
            replica
                .notes
                .push(format!("Stack `{}` has no service role. Step Functions would refuse that", name.short()));
        }
    }
    replica.account.adopt_stack(existing).map_err(|why| {
        let message = format!("The sandbox cannot evaluate the template of stack `{}`", name.short());
        Error::new(message, "The command `plan` previews the change with a real change set").detail(why)
    })
}

fn described(name: &StackName, stack: &Stack) -> Result<ExistingStack> {
    let status = stack.stack_status().map_or("unknown", |status| status.as_str());
    let at_rest = serde_json::from_value(json!(status)).ok().filter(|own: &StackStatus| !own.is_in_progress());
    let busy = || Error::new(format!("Stack `{}` is {status}", name.short()), "Rehearse once it has settled");
    let text = |text: Option<&str>| text.unwrap_or_default().to_owned();
    Ok(ExistingStack {
        id: text(stack.stack_id()),
        status: at_rest.or(is_updatable(status).then_some(StackStatus::UpdateComplete)).ok_or_else(busy)?,
        parameters: stack
            .parameters()
            .iter()
            .map(|own| (text(own.parameter_key()), text(own.parameter_value())))
            .collect(),
        resolved: (stack.parameters().iter())
            .filter_map(|own| owned(own.parameter_key()).zip(owned(own.resolved_value())))
            .collect(),
        capabilities: stack.capabilities().iter().map(|own| own.as_str().to_owned()).collect(),
        role: owned(stack.role_arn()),
        tags: stack.tags().iter().map(|tag| (text(tag.key()), text(tag.value()))).collect(),
        outputs: stack.outputs().iter().map(|own| (text(own.output_key()), text(own.output_value()))).collect(),
        ..ExistingStack::default()
    })
}

fn physical_id(resource: &StackResourceSummary) -> Option<(String, String)> {
    let is_there = resource.resource_status().is_none_or(|status| !status.as_str().starts_with("DELETE"));
    owned(resource.logical_resource_id()).zip(owned(resource.physical_resource_id())).filter(|_| is_there)
}
