//! Exports, and the stacks that import them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::blueprint::{Blueprint, Scope};
use super::describe::{PAGE_SIZE, page};
use super::functions::call;
use super::{Call, invalid};
use crate::Account;
use crate::http::Answer;
use crate::resources::stacks::{Output, Stack, StackStatus};

fn exported(outputs: &BTreeMap<String, Output>) -> BTreeMap<&String, &String> {
    outputs.values().filter_map(|output| Some((output.export.as_ref()?, &output.value))).collect()
}

/// A branch that is not taken imports nothing.
fn imports(scope: &Scope<'_>, value: &Value, export: &str) -> bool {
    match (call(value), value) {
        (Some(("Fn::ImportValue", name)), _) => scope.text(name).is_ok_and(|name| name == export),
        (Some(("Fn::If", argument)), _) => {
            scope.blueprint.branch(argument).is_ok_and(|own| imports(scope, own, export))
        }
        (_, Value::Array(items)) => items.iter().any(|item| imports(scope, item, export)),
        (_, Value::Object(fields)) => fields.values().any(|field| imports(scope, field, export)),
        _ => false,
    }
}

/// The names of the stacks that import an export.
fn importers<'a>(account: &'a Account, export: &str) -> Vec<&'a str> {
    let is_importer = |(id, stack): &(&String, &Stack)| {
        let Ok(blueprint) = Blueprint::new(account, id, &stack.settings) else { return false };
        let scope = Scope { account, blueprint: &blueprint, resources: &stack.resources, changing: &BTreeSet::new() };
        let present = ["Resources", "Outputs"].into_iter().flat_map(|section| blueprint.present(section)).flatten();
        present.into_iter().any(|(_, entry)| imports(&scope, entry, export))
    };
    let stacks = account.resources.stacks.iter();
    let standing = stacks
        .filter(|(_, stack)| !matches!(stack.status, StackStatus::DeleteComplete | StackStatus::RollbackComplete));
    standing.filter(is_importer).map(|(_, stack)| stack.name.as_str()).collect()
}

/// Whether a stack may go from the `old` outputs to the `new` ones.
pub fn check(
    account: &Account,
    id: &str,
    old: &BTreeMap<String, Output>,
    new: &BTreeMap<String, Output>,
) -> Result<(), String> {
    let new = exported(new);
    for (_, other) in account.resources.stacks.iter().filter(|(other, _)| *other != id) {
        if let Some(name) = exported(&other.outputs).into_keys().find(|name| new.contains_key(name)) {
            return Err(format!("Export with name {name} is already exported by stack {}", other.name));
        }
    }
    for (name, _) in exported(old).into_iter().filter(|(name, value)| new.get(name) != Some(value)) {
        let users = importers(account, name);
        if !users.is_empty() {
            let verb = if new.contains_key(name) { "updated" } else { "deleted" };
            return Err(format!("Export {name} cannot be {verb} as it is in use by {}", users.join(", ")));
        }
    }
    Ok(())
}

pub fn list(call: &mut Call<'_>) -> Answer {
    let account = &call.world.account;
    let of_stacks = account.resources.stacks.iter().flat_map(|(id, stack)| {
        let shape = move |(name, value)| json!({ "ExportingStackId": id, "Name": name, "Value": value });
        exported(&stack.outputs).into_iter().map(shape)
    });
    let others = account.exports.iter().map(|(name, value)| json!({ "Name": name, "Value": value }));
    let (exports, token) = page(call, of_stacks.chain(others), PAGE_SIZE)?;
    Ok(json!({ "Exports": exports, "NextToken": token }))
}

pub fn list_importers(call: &mut Call<'_>) -> Answer {
    let name = call.required("ExportName")?;
    let stacks = importers(&call.world.account, name);
    if stacks.is_empty() {
        return Err(invalid(format!("Export '{name}' is not imported by any stack.")));
    }
    let (stacks, token) = page(call, stacks.into_iter().map(Value::from), PAGE_SIZE)?;
    Ok(json!({ "Imports": stacks, "NextToken": token }))
}
