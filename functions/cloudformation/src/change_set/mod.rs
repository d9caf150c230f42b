//! Makes a change set for an edit of a stack's lists, and reads what it would do.

mod describe;
mod explain;
pub mod surroundings;

use std::collections::BTreeMap;

use aws_sdk_cloudformation::types::Parameter;
pub use describe::{Described, describe};
use explain::Findings;
use serde_json::json;
use stepback_aws::{Classify, unless_code};
use stepback_core::{ArnList, Context, Permission, Scope};
use stepback_model::change::Change;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::text::sha256;

use crate::changes::Preview;
use crate::cloudformation;
use crate::fields::StackName;
use crate::lists::Edit;
use crate::read::Stack;

/// An update runs with the stack's own role, which may be powerful. So the installer has to list each stack.
pub const UPDATABLE_STACKS: Scope =
    ArnList { parameter: "UpdatableStacks", what: "the stacks that a change may update" }.scope();
pub const PERMISSIONS: Permission =
    UPDATABLE_STACKS.allows(&["cloudformation:CreateChangeSet", "cloudformation:DeleteChangeSet"]);
pub const READ_PERMISSIONS: Permission = Permission::reads(&["cloudformation:DescribeChangeSet"]);
/// The names of stepback's change sets and tokens begin with this.
pub const PREFIX: &str = "stepback-";
/// CloudFormation's words for an update that would change no resource and no output.
pub const NO_UPDATES: &str = "No updates are to be performed";

/// The change set for one edit of one stack. It need not exist yet.
pub struct ChangeSet<'a> {
    cx: &'a Context,
    stack: &'a Stack,
    edit: &'a Edit,
    /// The new values of the edited parameters.
    edited: BTreeMap<String, String>,
    pub name: String,
}

impl<'a> ChangeSet<'a> {
    /// The name depends on the stack's revision, so a change set from before somebody else's update is never reused.
    pub fn new(cx: &'a Context, change: &Change, purpose: &str, stack: &'a Stack, edit: &'a Edit) -> Self {
        let edited = stack.parameters.edited(edit);
        let unique = sha256(json!([change.id, change.started_at, purpose, stack.revision, edited]).to_string());
        Self { cx, stack, edit, edited, name: format!("{PREFIX}{unique:.32}") }
    }

    /// All of the stack's parameters, because one that an update leaves out falls back to its default.
    pub fn parameters(&self) -> Vec<Parameter> {
        let parameter = |name: &String| match self.edited.get(name) {
            Some(value) => Parameter::builder().parameter_key(name).parameter_value(value).build(),
            None => Parameter::builder().parameter_key(name).use_previous_value(true).build(),
        };
        self.stack.parameters.0.keys().map(parameter).collect()
    }

    /// Creates it unless it exists, and fails with `NotReady` until CloudFormation has worked it out.
    pub async fn create(&self, description: &str) -> Result<Described> {
        if let Some(described) = describe(self.cx, &self.stack.id, &self.name).await? {
            return Ok(described);
        }
        let call = cloudformation(self.cx)
            .create_change_set()
            .stack_name(&self.stack.id)
            .change_set_name(&self.name)
            .description(description)
            .use_previous_template(true)
            .include_nested_stacks(true)
            .set_parameters(Some(self.parameters()))
            .set_capabilities(Some(self.stack.capabilities.clone()));
        call.send().await.classify().map_err(classify_write)?;
        describe(self.cx, &self.stack.id, &self.name).await?.ok_or_else(|| pending(&self.stack.id))
    }

    /// Completes what the change set says with what only the templates tell.
    pub async fn explain(&self, described: Described) -> Result<(Preview, Findings)> {
        Box::pin(explain::explain(self.cx, self.stack, self.edit, described)).await
    }
}

/// Deletes those of these change sets that exist.
pub async fn delete(cx: &Context, stack: &StackName, names: impl IntoIterator<Item = &String>) -> Result<()> {
    for name in names {
        let reply = cloudformation(cx).delete_change_set().stack_name(stack).change_set_name(name).send().await;
        unless_code(reply.classify(), "ChangeSetNotFound").map_err(classify_write)?;
    }
    Ok(())
}

fn pending(stack: &StackName) -> Error {
    Error::not_ready(format!("CloudFormation is working out the change set for `{}`", stack.short()))
}

/// Tells which of CloudFormation's refusals are worth waiting out. Most share one code, so the message counts too.
pub fn classify_write(error: Error) -> Error {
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
