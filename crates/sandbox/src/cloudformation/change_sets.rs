//! Change sets for stacks that exist.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::blueprint::stack_name;
use super::describe::{members, page, parameters, tags, time};
use super::preview::{Preview, preview};
use super::run::Run;
use super::settings::{check_updatable, check_update};
use super::{Call, invalid};
use crate::Account;
use crate::conditions::delay;
use crate::http::{Answer, Rejection};
use crate::params::Params;
use crate::resources::stacks::{Action, Change, ChangeSet, Execution, NESTED_STACK, Replacement};
use crate::world::World;

const NO_CHANGES: &str =
    "The submitted information didn't contain changes. Submit different information to create a change set.";

/// The one that a call names, by its id or by its name and its stack.
pub fn named<'a>(account: &'a Account, params: &Params) -> Option<(&'a String, &'a ChangeSet)> {
    let name = params.get("ChangeSetName")?;
    account.change_sets.get_key_value(name).or_else(|| {
        let (stack, _) = account.resources.stack(params.get("StackName")?)?;
        account.change_sets.iter().find(|(_, set)| set.stack == *stack && set.name == name)
    })
}

fn find<'a>(call: &'a Call<'_>) -> Answer<(&'a String, &'a ChangeSet)> {
    let name = call.required("ChangeSetName")?;
    if !name.starts_with("arn:") {
        call.stack()?;
    }
    let absent = || Rejection::with_status(404, "ChangeSetNotFound", format!("ChangeSet [{name}] does not exist"));
    named(&call.world.account, call.params).ok_or_else(absent)
}

fn status(set: &ChangeSet, now: Timestamp) -> (&'static str, Execution) {
    match set.failure {
        _ if now.duration_since(set.created_at).as_secs() < 1 => ("CREATE_PENDING", Execution::Unavailable),
        _ if now < set.ready_at => ("CREATE_IN_PROGRESS", Execution::Unavailable),
        Some(_) => ("FAILED", Execution::Unavailable),
        None => ("CREATE_COMPLETE", set.execution),
    }
}

fn wrong_status(id: &str, verb: &str, status: &str) -> Rejection {
    Rejection::new("InvalidChangeSetStatus", format!("ChangeSet [{id}] cannot be {verb} in its current {status}"))
}

fn check_is_root(set: &ChangeSet) -> Answer<()> {
    let refusal = |(_, root): &(_, String)| Err(invalid(format!("This change set is nested. Use its root, {root}.")));
    set.parent_and_root.as_ref().map_or(Ok(()), refusal)
}

/// Stores a change set with the changes of a preview, and those of its nested stacks. Returns its id.
fn store(world: &mut World, mut set: ChangeSet, changes: Vec<(Change, Option<Preview>)>) -> String {
    let uuid = world.new_uuid();
    let id = world.account.arn("cloudformation", &format!("changeSet/{}/{uuid}", set.name));
    let root = set.parent_and_root.as_ref().map_or(&id, |(_, root)| root).clone();
    for (mut change, inner) in changes {
        change.nested = inner.map(|inner| {
            let nested = ChangeSet {
                name: format!("{}-{}", set.name, change.logical_id),
                stack: inner.stack_id,
                settings: inner.settings,
                changes: Vec::new(),
                execution: Execution::Unavailable,
                parent_and_root: Some((id.clone(), root.clone())),
                ..set.clone()
            };
            store(world, nested, inner.changes)
        });
        set.changes.push(change);
    }
    world.account.change_sets.insert(id.clone(), set);
    id
}

/// Deleting a root change set also deletes its nested ones.
fn forget(account: &mut Account, goes: impl Fn(&String, &ChangeSet) -> bool) {
    let gone: Vec<String> = account.change_sets.extract_if(.., |id, set| goes(id, set)).map(|(id, _)| id).collect();
    account.change_sets.retain(|_, set| set.parent_and_root.as_ref().is_none_or(|(_, root)| !gone.contains(root)));
}

pub fn create(call: &mut Call<'_>) -> Answer {
    if let Some(kind) = call.params.get("ChangeSetType").filter(|kind| *kind != "UPDATE") {
        return Err(Rejection::unsupported(format!("change sets of the type {kind}")));
    }
    let (name, (stack_id, stack), account) = (call.new_name("ChangeSetName")?, call.stack()?, &call.world.account);
    let token = call.params.get("ClientToken").map(str::to_owned);
    match named(account, call.params) {
        Some((id, set)) if token.is_some() && set.token == token => {
            return Ok(json!({ "Id": id, "StackId": stack_id }));
        }
        Some(_) => return Err(Rejection::new("AlreadyExistsException", format!("ChangeSet [{name}] already exists"))),
        None => check_updatable(stack_id, stack).map_err(invalid)?,
    }
    let settings = call.settings(Some(&stack.settings))?;
    check_update(account, stack_id, stack, &settings).map_err(invalid)?;
    let includes_nested = call.params.get("IncludeNestedStacks") == Some("true");
    let (changes, failure) = match preview(account, stack_id, settings.clone(), includes_nested.then_some(0)) {
        Ok(preview) => (preview.changes, preview.is_empty.then(|| NO_CHANGES.to_owned())),
        Err(reason) => (Vec::new(), Some(reason)),
    };
    let stack_id = stack_id.clone();
    let set = ChangeSet {
        name: name.to_owned(),
        stack: stack_id.clone(),
        description: call.params.get("Description").map(str::to_owned),
        settings,
        changes: Vec::new(),
        execution: if failure.is_some() { Execution::Unavailable } else { Execution::Available },
        failure,
        created_at: call.world.now(),
        ready_at: call.world.later(delay::CHANGE_SET),
        includes_nested,
        parent_and_root: None,
        token,
    };
    Ok(json!({ "Id": store(call.world, set, changes), "StackId": stack_id }))
}

pub fn execute(call: &mut Call<'_>) -> Answer {
    let (id, set) = find(call)?;
    check_is_root(set)?;
    match status(set, call.world.now()) {
        (_, Execution::Available) => {}
        ("CREATE_COMPLETE", execution) => {
            let execution = json!(execution);
            let status = format!("execution status of [{}]", execution.as_str().unwrap_or_default());
            return Err(wrong_status(id, "executed", &status));
        }
        (status, _) => return Err(wrong_status(id, "executed", &format!("status of [{status}]"))),
    }
    let (id, set, operation) = (id.clone(), set.clone(), call.operation(&set.stack)?);
    let account = &mut call.world.account;
    account.resources.stacks.get(&set.stack).map_or(Ok(()), |own| check_updatable(&set.stack, own)).map_err(invalid)?;
    forget(account, |other_id, other| other.stack == set.stack && *other_id != id);
    account.change_sets.entry(id.clone()).and_modify(|set| set.execution = Execution::ExecuteInProgress);
    Run::on(call.world, &set.stack, |run| {
        run.update(set.settings, operation);
        run.stack.change_set = Some(id);
    });
    Ok(json!({}))
}

/// Deleting a change set that does not exist succeeds.
pub fn delete(call: &mut Call<'_>) -> Answer {
    let (id, set) = match find(call) {
        Err(rejection) if rejection.code == "ChangeSetNotFound" => return Ok(json!({})),
        found => found?,
    };
    check_is_root(set)?;
    match status(set, call.world.now()) {
        (status @ ("CREATE_PENDING" | "CREATE_IN_PROGRESS"), _) => {
            Err(wrong_status(id, "deleted", &format!("status of [{status}]")))
        }
        (_, Execution::ExecuteInProgress) => {
            Err(wrong_status(id, "deleted", "execution status of [EXECUTE_IN_PROGRESS]"))
        }
        _ => {
            let id = id.clone();
            forget(&mut call.world.account, |other, _| *other == id);
            Ok(json!({}))
        }
    }
}

fn shape(change: &Change) -> Value {
    let fate = match (change.retains, change.snapshots) {
        (true, _) => "Retain",
        (_, true) => "Snapshot",
        _ => "Delete",
    };
    let policy_action = match change.action {
        Action::Remove => Some(fate.to_owned()),
        _ => (change.replacement > Some(Replacement::False)).then(|| format!("ReplaceAnd{fate}")),
    };
    let detail = |(name, replacement): (&String, &Replacement)| {
        let recreation = match replacement {
            Replacement::False => "Never",
            Replacement::Conditional => "Conditionally",
            Replacement::True => "Always",
        };
        json!({ "Target": { "Attribute": "Properties", "Name": name, "RequiresRecreation": recreation } })
    };
    let is_untouched_stack =
        change.r#type == NESTED_STACK && change.action == Action::Modify && change.properties.is_empty();
    let automatic = is_untouched_stack.then(|| {
        let target = json!({ "Attribute": "Properties", "RequiresRecreation": "Never" });
        json!({ "ChangeSource": "Automatic", "Evaluation": "Dynamic", "Target": target })
    });
    let change = json!({
        "Action": change.action,
        "LogicalResourceId": change.logical_id,
        "PhysicalResourceId": change.physical_id,
        "ResourceType": change.r#type,
        "Replacement": change.replacement,
        "PolicyAction": policy_action,
        "Scope": members((!change.properties.is_empty()).then(|| json!("Properties"))),
        "Details": members(change.properties.iter().map(detail).chain(automatic)),
        "ChangeSetId": change.nested,
    });
    json!({ "Type": "Resource", "ResourceChange": change })
}

pub fn describe(call: &mut Call<'_>) -> Answer {
    let (id, set) = find(call)?;
    let (status, execution) = status(set, call.world.now());
    let changes = set.changes.iter().filter(|_| status == "CREATE_COMPLETE");
    let (changes, token) = page(call, changes.map(shape), call.world.conditions.page_size)?;
    Ok(json!({
        "ChangeSetId": id,
        "ChangeSetName": set.name,
        "StackId": set.stack,
        "StackName": stack_name(&set.stack),
        "Description": set.description,
        "CreationTime": time(set.created_at),
        "Status": status,
        "StatusReason": set.failure.as_ref().filter(|_| status == "FAILED"),
        "ExecutionStatus": execution,
        "Parameters": parameters(&set.settings),
        "Capabilities": { "member": set.settings.capabilities },
        "Tags": tags(&set.settings),
        "IncludeNestedStacks": set.includes_nested,
        "ParentChangeSetId": set.parent_and_root.as_ref().map(|(parent, _)| parent),
        "RootChangeSetId": set.parent_and_root.as_ref().map(|(_, root)| root),
        "Changes": changes,
        "NextToken": token,
    }))
}
