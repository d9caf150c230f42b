//! Reads a stack, its template and its resources.

pub(crate) mod events;

use std::collections::BTreeMap;

use aws_sdk_cloudformation::types::{self, Capability, Parameter, StackResourceSummary, TemplateStage};
use stepback_aws::{Classify, present};
use stepback_core::{Context, Permission};
use stepback_model::change::Change;
use stepback_model::error::{Error, Result};

use crate::cloudformation;
use crate::fields::StackName;
use crate::lists::Parameters;
use crate::template::Template;

/// What [`stack`] needs.
pub const PERMISSIONS: Permission = Permission::reads(&["cloudformation:DescribeStacks"]);
pub(crate) const TEMPLATE_PERMISSIONS: Permission = Permission::reads(&["cloudformation:GetTemplate"]);
pub(crate) const RESOURCE_PERMISSIONS: Permission = Permission::reads(&["cloudformation:ListStackResources"]);

/// A stack, as `DescribeStacks` shows it.
pub struct Stack {
    /// Its ARN.
    pub id: StackName,
    pub status: String,
    /// Why it has that status. It is empty if CloudFormation does not say.
    pub reason: String,
    /// Whether it has a service role.
    pub has_role: bool,
    /// All its parameters, whether they are lists or not.
    pub parameters: Parameters,
    /// The values that its SSM-typed parameters have from Parameter Store.
    pub resolved: BTreeMap<String, String>,
    pub capabilities: Vec<Capability>,
    pub outputs: BTreeMap<String, String>,
    /// The export's name for each output that is exported.
    pub exports: BTreeMap<String, String>,
    /// Some text that is different after any update.
    pub revision: String,
    /// For a nested stack, the outermost stack that it is in.
    pub root: Option<StackName>,
}

impl Stack {
    /// Gives nothing for a stack that has been deleted.
    fn convert(stack: &types::Stack) -> Option<Self> {
        let (parameters, outputs) = (stack.parameters().iter(), || stack.outputs().iter());
        let parameters = parameters
            .filter_map(|one| Some((one.parameter_key()?.into(), one.parameter_value().unwrap_or_default().into())));
        let exports = outputs().filter_map(|one| Some((one.output_key()?.into(), present(one.export_name())?.into())));
        Some(Self {
            id: present(stack.stack_id())?.into(),
            status: Some(stack.stack_status()?.as_str()).filter(|status| *status != "DELETE_COMPLETE")?.to_owned(),
            reason: stack.stack_status_reason().unwrap_or_default().to_owned(),
            has_role: present(stack.role_arn()).is_some(),
            parameters: Parameters(parameters.collect()),
            resolved: resolved(stack.parameters()),
            capabilities: stack.capabilities().to_vec(),
            outputs: outputs().filter_map(|one| Some((one.output_key()?.into(), one.output_value()?.into()))).collect(),
            exports: exports.collect(),
            revision: format!("{:?}", stack.last_updated_time()),
            root: present(stack.root_id()).map(Into::into),
        })
    }

    /// Fails with `NotReady` while an operation is in progress. A review is none: it lasts until somebody acts.
    pub(crate) fn check_settled(&self) -> Result<()> {
        if self.status.ends_with("_IN_PROGRESS") && self.status != "REVIEW_IN_PROGRESS" {
            return Err(Error::not_ready(format!("Stack `{}` is {}", self.id.short(), self.status)));
        }
        Ok(())
    }
}

/// Whether CloudFormation accepts an update of a stack that has this status.
pub fn is_updatable(status: &str) -> bool {
    matches!(
        status,
        "CREATE_COMPLETE"
            | "UPDATE_COMPLETE"
            | "UPDATE_ROLLBACK_COMPLETE"
            | "IMPORT_COMPLETE"
            | "IMPORT_ROLLBACK_COMPLETE"
    )
}

/// Reads a stack. Gives nothing if it does not exist, or has been deleted.
pub async fn stack(cx: &Context, name: &StackName) -> Result<Option<Stack>> {
    match cloudformation(cx).describe_stacks().stack_name(name).send().await.classify() {
        Err(error) if error.code == "ValidationError" && error.message.contains("does not exist") => Ok(None),
        reply => Ok(reply?.stacks().iter().find_map(Stack::convert)),
    }
}

/// Reads a stack, and fails with `NotReady` while it is busy. That wait ends at the change's deadline.
pub(crate) async fn settled_stack(cx: &Context, change: &Change, name: &StackName) -> Result<Option<Stack>> {
    if !change.plan_only() {
        cx.ledger.fence(change).await?.check_may_go_on(cx.now())?;
    }
    let stack = stack(cx, name).await?;
    stack.iter().try_for_each(Stack::check_settled).map(|()| stack)
}

/// The values that the SSM-typed ones among these parameters have from Parameter Store.
pub(crate) fn resolved(parameters: &[Parameter]) -> BTreeMap<String, String> {
    parameters.iter().filter_map(|one| Some((one.parameter_key()?.into(), one.resolved_value()?.into()))).collect()
}

pub(crate) async fn resources(cx: &Context, stack: &StackName) -> Result<Vec<StackResourceSummary>> {
    let pages = cloudformation(cx).list_stack_resources().stack_name(stack).into_paginator().items().send();
    pages.try_collect().await.classify()
}

pub(crate) async fn template(cx: &Context, stack: &StackName, stage: TemplateStage) -> Result<Template> {
    let reply = cloudformation(cx).get_template().stack_name(stack).template_stage(stage).send().await;
    Template::read(reply.classify()?.template_body().unwrap_or_default())
}
