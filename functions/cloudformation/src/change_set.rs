//! Previews an edit of a stack's parameters with a change set.

use std::collections::BTreeMap;

use aws_sdk_cloudformation::types::{self, Parameter};
use serde_json::json;
use stepback_action::{ArnList, Context, Permission, Scope};
use stepback_aws::{Classify, present, unless_code};
use stepback_model::change::Change;
use stepback_model::error::{Error, Result};
use stepback_model::ids::StackName;
use stepback_model::stack::{Edit, Fate, Preview, ResourceChange};
use stepback_model::text::sha256;

use crate::cloudformation;
use crate::read::{self, Stack, by_message};

/// An update runs with the stack's own role, so the installer lists the stacks.
pub const UPDATABLE_STACKS: Scope =
    ArnList { parameter: "UpdatableStacks", what: "the stacks that a change may update" }.scope();
pub const PERMISSIONS: Permission =
    UPDATABLE_STACKS.allows(&["cloudformation:CreateChangeSet", "cloudformation:DeleteChangeSet"]);
pub const READ_PERMISSIONS: Permission = Permission::reads(&["cloudformation:DescribeChangeSet"]);
/// Begins the name of each of stepback's change sets.
pub const PREFIX: &str = "stepback-";
pub const DEEPEST_NESTING: usize = 8;

pub struct ChangeSet<'a> {
    cx: &'a Context,
    stack: &'a Stack,
    pub name: String,
    pub parameters: Vec<Parameter>,
}

impl<'a> ChangeSet<'a> {
    /// Its name covers the stack's state, so that one made before somebody else's update is never found again.
    pub fn new(cx: &'a Context, change: &Change, purpose: &str, stack: &'a Stack, edit: &Edit) -> Self {
        let edited = stack.parameters.edited(edit);
        let unique = sha256(json!([change.id, change.started_at, purpose, stack.revision, edited]).to_string());
        // One that is left out would fall back to its default.
        let parameters = stack.parameters.0.keys().map(|name| match edited.get(name) {
            Some(value) => Parameter::builder().parameter_key(name).parameter_value(value).build(),
            None => Parameter::builder().parameter_key(name).use_previous_value(true).build(),
        });
        Self { cx, stack, name: format!("{PREFIX}{unique:.32}"), parameters: parameters.collect() }
    }

    /// Creates it if need be, and fails with `NotReady` until CloudFormation has worked it out.
    pub async fn preview(&self, description: &str) -> Result<Described> {
        if let Some(described) = describe(self.cx, &self.stack.id, &self.name).await? {
            return Ok(described);
        }
        let call = cloudformation(self.cx)
            .create_change_set()
            .stack_name(&self.stack.id)
            .change_set_name(&self.name)
            .description(description);
        let call =
            call.use_previous_template(true).include_nested_stacks(true).set_parameters(Some(self.parameters.clone()));
        call.set_capabilities(Some(self.stack.capabilities.clone())).send().await.classify().map_err(by_message)?;
        describe(self.cx, &self.stack.id, &self.name).await?.ok_or_else(|| pending(&self.stack.id))
    }
}

fn pending(stack: &StackName) -> Error {
    Error::not_ready(format!("CloudFormation is working out the change set for `{}`", stack.short()))
}

/// What a change set and those of its nested stacks say.
pub struct Described {
    pub preview: Preview,
    /// The values of SSM-typed parameters, by how the paths in their stack begin: with nothing, or as `Network/`.
    pub resolved: BTreeMap<String, BTreeMap<String, String>>,
}

/// Absent if there is no such change set.
pub async fn describe(cx: &Context, stack: &StackName, name: &str) -> Result<Option<Described>> {
    let (mut changes, mut resolved) = (Vec::new(), BTreeMap::new());
    let mut queue = vec![(name.to_owned(), String::new(), None)];
    while let Some((name, path, token)) = queue.pop() {
        let call = cloudformation(cx).describe_change_set().change_set_name(&name).set_next_token(token);
        let call = call.set_stack_name(path.is_empty().then(|| stack.to_string()));
        let Some(reply) = unless_code(call.send().await.classify(), "ChangeSetNotFound")? else {
            return if path.is_empty() { Ok(None) } else { Err(pending(stack)) };
        };
        let reason = reply.status_reason().unwrap_or_default();
        let is_empty =
            ["didn't contain changes", "No updates are to be performed"].iter().any(|words| reason.contains(words));
        match reply.status().map(|status| status.as_str()) {
            Some("CREATE_COMPLETE") => {}
            Some("FAILED") if is_empty && path.is_empty() => {
                return Ok(Some(Described { preview: Preview::Nothing, resolved }));
            }
            Some("FAILED") if is_empty => {}
            Some("FAILED") => return Ok(Some(Described { preview: Preview::Failed(reason.to_owned()), resolved })),
            _ => return Err(pending(stack)),
        }
        resolved.entry(path.clone()).or_insert_with(|| read::resolved(reply.parameters()));
        for change in reply.changes().iter().filter_map(|change| change.resource_change()) {
            let own = convert(&path, change);
            let nested = present(change.change_set_id()).filter(|_| own.path.matches('/').count() < DEEPEST_NESTING);
            queue.extend(nested.map(|id| (id.to_owned(), format!("{}/", own.path), None)));
            changes.push(own);
        }
        queue.extend(present(reply.next_token()).map(|token| (name, path, Some(token.to_owned()))));
    }
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(Some(Described { preview: Preview::Changes(changes), resolved }))
}

pub async fn delete(cx: &Context, stack: &StackName, name: &str) -> Result<()> {
    let reply = cloudformation(cx).delete_change_set().stack_name(stack).change_set_name(name).send().await;
    unless_code(reply.classify(), "ChangeSetNotFound").map(drop).map_err(by_message)
}

fn convert(path: &str, change: &types::ResourceChange) -> ResourceChange {
    let replacement = change.replacement().map(|replacement| replacement.as_str());
    let fate = match (change.action().map(|action| action.as_str()), replacement) {
        (Some("Add" | "Import"), _) => Fate::Add,
        (Some("Remove"), _) => Fate::Remove,
        (Some("Modify"), Some("True")) => Fate::Replace,
        (Some("Modify"), Some("False" | "") | None) => Fate::Modify,
        // Also for `Dynamic`, and for whatever this version does not know.
        _ => Fate::MayReplace,
    };
    // A change of tags or metadata has no name of its own.
    let property = |target: &types::ResourceTargetDefinition| {
        let attribute = target.attribute().map(|attribute| attribute.as_str()).filter(|own| *own != "Properties");
        present(target.name()).or(attribute).map(str::to_owned)
    };
    let path = format!("{path}{}", change.logical_resource_id().unwrap_or_default());
    ResourceChange {
        policy: change.policy_action().and_then(|action| action.as_str().trim_start_matches("ReplaceAnd").parse().ok()),
        properties: change.details().iter().filter_map(|detail| property(detail.target()?)).collect(),
        ..ResourceChange::new(
            path,
            change.resource_type().unwrap_or_default(),
            fate,
            present(change.physical_resource_id()),
        )
    }
}
