//! What an update would do, as far as can be told without making it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::blueprint::{Blueprint, Scope, stack_name};
use super::{kinds, nested};
use crate::Account;
use crate::resources::stacks::template::UNKNOWN;
use crate::resources::stacks::{Action, Change, DEEPEST, Replacement, Settings, Stack, StackResource};

pub struct Preview {
    pub stack_id: String,
    pub settings: Settings,
    /// Each change, with the preview of its nested stack if it has one.
    pub changes: Vec<(Change, Option<Preview>)>,
    /// Changed outputs or tags make an update. Changed parameters or template metadata alone do not.
    pub is_empty: bool,
}

/// The properties, of which those that cannot be resolved yet are unknown.
fn foreseen(scope: &Scope<'_>, declared: &Value) -> Value {
    let properties = declared.as_object().into_iter().flatten();
    let properties = properties.map(|(name, value)| (name, scope.resolve(value).unwrap_or_else(|_| json!(UNKNOWN))));
    properties.filter(|(_, value)| !value.is_null()).collect()
}

fn change(action: Action, name: &str, resource: &StackResource) -> Change {
    Change {
        action,
        logical_id: name.to_owned(),
        physical_id: (action != Action::Add).then(|| resource.physical_id.clone()),
        r#type: resource.r#type.clone(),
        replacement: None,
        retains: resource.is_retained,
        snapshots: resource.is_snapshotted,
        properties: BTreeMap::new(),
        nested: None,
    }
}

fn modification(name: &str, old: &StackResource, new: &StackResource) -> Change {
    let effect = |property: &String| match kinds::is_fixed(old, property) {
        // A custom resource is replaced only if its provider answers with another id.
        _ if old.is_custom() => Replacement::Conditional,
        true if new.properties[property].to_string().contains(UNKNOWN) => Replacement::Conditional,
        true => Replacement::True,
        false => Replacement::False,
    };
    let properties: BTreeMap<_, _> =
        kinds::changed_properties(old, new).into_iter().map(|property| (property.clone(), effect(property))).collect();
    let replacement = properties.values().copied().max().or(Some(Replacement::False));
    Change { replacement, properties, ..change(Action::Modify, name, &old.replaced_by(new)) }
}

/// `depth` is how far down this stack is, if nested stacks are to be looked into.
pub fn preview(account: &Account, id: &str, settings: Settings, depth: Option<usize>) -> Result<Preview, String> {
    if depth > Some(DEEPEST) {
        return Err(nested::TOO_DEEP.into());
    }
    let unborn = Stack::default();
    let (stack, blueprint) =
        (account.resources.stacks.get(id).unwrap_or(&unborn), Blueprint::new(account, id, &settings)?);
    let (mut resources, mut changing, mut changes) = (stack.resources.clone(), BTreeSet::new(), Vec::new());
    for part in &blueprint.parts {
        let (name, old, mut new) = (&part.name, stack.resources.get(&part.name), blueprint.declared(part));
        let scope = Scope { account, blueprint: &blueprint, resources: &resources, changing: &changing };
        new.properties = foreseen(&scope, &new.properties);
        let inner = depth.filter(|_| new.is_stack()).map(|depth| {
            let unborn_id = || account.arn("cloudformation", &format!("stack/{}-{name}/unborn", stack_name(id)));
            let id = old.map_or_else(unborn_id, |old| old.physical_id.clone());
            preview(account, &id, nested::settings(account, &settings, &new)?, Some(depth + 1))
        });
        let inner = inner.transpose()?;
        let change = old.map_or_else(|| change(Action::Add, name, &new), |old| modification(name, old, &new));
        // As on AWS, even an untouched nested stack is listed, and its outputs count as unknown.
        let is_altered = old.is_none() || !change.properties.is_empty() || new.is_stack();
        if change.replacement != Some(Replacement::False) {
            resources.insert(name.clone(), StackResource { physical_id: UNKNOWN.into(), ..new.clone() });
        }
        changing.extend(is_altered.then(|| name.clone()));
        if is_altered || old.is_some_and(|old| kinds::differ_in_attributes(old, &new)) {
            changes.push((change, inner));
        }
    }
    let removed = stack.resources.iter().filter(|(name, _)| !blueprint.has(name));
    changes.extend(removed.map(|(name, old)| (change(Action::Remove, name, old), None)));
    changes.sort_by(|(one, _), (other, _)| one.logical_id.cmp(&other.logical_id));

    let outputs =
        blueprint.outputs(&Scope { account, blueprint: &blueprint, resources: &resources, changing: &changing });
    let is_empty = changes.is_empty() && outputs.as_ref() == Ok(&stack.outputs) && settings.tags == stack.settings.tags;
    Ok(Preview { stack_id: id.to_owned(), settings, changes, is_empty })
}
