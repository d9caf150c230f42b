//! Reads a change set, with those of its nested stacks.

use std::collections::BTreeMap;

use aws_sdk_cloudformation::types;
use stepback_aws::{Classify, present, unless_code};
use stepback_core::Context;
use stepback_model::error::Result;

use super::{NO_UPDATES, pending};
use crate::changes::{Preview, ResourceAction, ResourceChange};
use crate::fields::StackName;
use crate::{DEEPEST_NESTING, cloudformation, read};

/// What a change set and those of its nested stacks say.
pub struct Described {
    pub preview: Preview,
    /// For each stack, the values that its SSM-typed parameters would get. The key is what the paths in that stack
    /// begin with: `Network/` for the nested stack `Network`, and nothing for the outermost.
    pub resolved: BTreeMap<String, BTreeMap<String, String>>,
}

/// Reads a change set, and fails with `NotReady` until CloudFormation has worked it out.
/// Gives nothing if there is no such change set.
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
        let is_empty = ["didn't contain changes", NO_UPDATES].iter().any(|words| reason.contains(words));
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

fn convert(path: &str, change: &types::ResourceChange) -> ResourceChange {
    let replacement = change.replacement().map(|replacement| replacement.as_str());
    let action = match (change.action().map(|action| action.as_str()), replacement) {
        (Some("Add" | "Import"), _) => ResourceAction::Add,
        (Some("Remove"), _) => ResourceAction::Remove,
        (Some("Modify"), Some("True")) => ResourceAction::Replace,
        (Some("Modify"), Some("False" | "") | None) => ResourceAction::Modify,
        // This covers `Conditional`, `Dynamic`, and any action that CloudFormation may add later.
        _ => ResourceAction::MayReplace,
    };
    // A change of tags or metadata has no property name, so its attribute stands in.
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
            action,
            present(change.physical_resource_id()),
        )
    }
}
