//! Reads a stack and its template. CloudFormation's reads do not lag as EC2's do.

use std::collections::BTreeMap;

use aws_sdk_cloudformation::types::{Capability, Parameter, StackResourceSummary, TemplateStage};
use stepback_action::{Context, Permission};
use stepback_aws::{Classify, present};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::ids::StackName;
use stepback_model::stack::{Outline, Parameters};

use crate::cloudformation;

pub const PERMISSIONS: Permission = Permission::reads(&["cloudformation:DescribeStacks"]);
pub const TEMPLATE_PERMISSIONS: Permission = Permission::reads(&["cloudformation:GetTemplate"]);
pub const RESOURCE_PERMISSIONS: Permission = Permission::reads(&["cloudformation:ListStackResources"]);

pub struct Stack {
    pub id: StackName,
    pub status: String,
    pub reason: String,
    pub has_role: bool,
    /// All of them.
    pub parameters: Parameters,
    /// The values of the SSM-typed ones.
    pub resolved: BTreeMap<String, String>,
    pub capabilities: Vec<Capability>,
    pub outputs: BTreeMap<String, String>,
    /// The name under which each output is exported, if it is.
    pub exports: BTreeMap<String, String>,
    /// Differs after any update.
    pub revision: String,
    pub root: Option<StackName>,
}

impl Stack {
    /// A stack under review stays so until somebody acts.
    pub fn check_settled(&self) -> Result<()> {
        if self.status.ends_with("_IN_PROGRESS") && self.status != "REVIEW_IN_PROGRESS" {
            return Err(Error::not_ready(format!("Stack `{}` is {}", self.id.short(), self.status)));
        }
        Ok(())
    }
}

pub async fn stack(cx: &Context, name: &StackName) -> Result<Option<Stack>> {
    let reply = match cloudformation(cx).describe_stacks().stack_name(name).send().await.classify() {
        Err(error) if error.code == "ValidationError" && error.message.contains("does not exist") => return Ok(None),
        reply => reply?,
    };
    let convert = |stack: &aws_sdk_cloudformation::types::Stack| {
        let parameters = stack
            .parameters()
            .iter()
            .filter_map(|one| Some((one.parameter_key()?.into(), one.parameter_value().unwrap_or_default().into())));
        Some(Stack {
            id: present(stack.stack_id())?.into(),
            status: stack
                .stack_status()
                .map(|status| status.as_str())
                .filter(|status| *status != "DELETE_COMPLETE")?
                .to_owned(),
            reason: stack.stack_status_reason().unwrap_or_default().to_owned(),
            has_role: present(stack.role_arn()).is_some(),
            parameters: Parameters(parameters.collect()),
            resolved: resolved(stack.parameters()),
            capabilities: stack.capabilities().to_vec(),
            outputs: stack
                .outputs()
                .iter()
                .filter_map(|one| Some((one.output_key()?.into(), one.output_value()?.into())))
                .collect(),
            exports: (stack.outputs().iter())
                .filter_map(|one| Some((one.output_key()?.into(), present(one.export_name())?.into())))
                .collect(),
            revision: format!("{:?}", stack.last_updated_time()),
            root: present(stack.root_id()).map(Into::into),
        })
    };
    Ok(reply.stacks().iter().find_map(convert))
}

pub fn resolved(parameters: &[Parameter]) -> BTreeMap<String, String> {
    parameters.iter().filter_map(|one| Some((one.parameter_key()?.into(), one.resolved_value()?.into()))).collect()
}

pub async fn resources(cx: &Context, stack: &StackName) -> Result<Vec<StackResourceSummary>> {
    let pages = cloudformation(cx).list_stack_resources().stack_name(stack).into_paginator().items().send();
    pages.try_collect().await.classify()
}

pub async fn outline(cx: &Context, stack: &StackName, stage: TemplateStage) -> Result<Outline> {
    let reply = cloudformation(cx).get_template().stack_name(stack).template_stage(stage).send().await;
    Outline::read(reply.classify()?.template_body().unwrap_or_default())
}

/// One code covers nearly all that a client can get wrong, so only the message tells them apart.
pub fn by_message(error: Error) -> Error {
    match error.code.as_str() {
        "ValidationError" if error.message.contains("_IN_PROGRESS") => error.into_kind(Kind::NotReady),
        "InvalidChangeSetStatus" | "AlreadyExistsException" | "ChangeSetNotFound" | "TokenAlreadyExistsException" => {
            error.into_kind(Kind::NotReady)
        }
        _ if error.kind == Kind::Denied => error.hint(
            "List the stack in the installation's `UpdatableStacks`, or allow the call for the caller, then try again",
        ),
        _ => error,
    }
}
