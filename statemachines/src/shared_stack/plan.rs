//! Plans the update that edits a workload's entries.

use std::collections::BTreeSet;

use serde_json::json;
use stepback_cloudformation::actions::UpdateStackOp;
use stepback_cloudformation::{Edit, Facts, Query, ResourceAction, ResourceChange, StackFacts};
use stepback_core::{Draft, NewStep};
use stepback_ec2::{ADDRESS_CENTS, GATEWAY_CENTS, Quota};

use super::stages::Stages;

/// A step's summary names this many resources. The plan's differences have them all.
const MOST_NAMED: usize = 12;

/// Refuses the request if the stack cannot serve it as it is.
pub fn check_stack(draft: &mut Draft<'_, Facts>, query: &Query, stack: &StackFacts) {
    draft.uses(stack.id.short());
    draft.refuse_with_all(stack.obstacles(query, draft.context.engine));
    if let Some(downgrade) = stack.downgrade() {
        draft.warn(format!("Stack `{}` {downgrade}", stack.id.short()));
    }
}

/// Sets the plan's claims and outputs, and adds a step if a list has to change.
pub fn plan_edit(draft: &mut Draft<'_, Facts>, stack: &StackFacts, stages: &Stages) {
    plan_claims(draft, stack);
    draft.plan.outputs = stack.outputs.iter().map(|(name, output)| (name.clone(), json!(output.value))).collect();
    let Some(preview) = &stack.preview else { return };
    if let Some(failure) = preview.failure(&stack.id) {
        return draft.refuse_with(failure);
    }
    draft.refuse_with_all(stack.hazards.iter().map(|hazard| hazard.reason.clone()));
    for change in stack.changes().iter().filter(|change| change.action == ResourceAction::Remove && !change.deletes()) {
        draft.warn(format!("`{}` is retained outside the stack. A later join makes a new one", change.id(&stack.id)));
    }
    stack.changes().iter().for_each(|change| count_cost(draft, change));
    let key = draft.add(step(stack, stages));
    draft.plan.outputs = json!({ "outputs_of": key });
    draft.plan.differences = stack.differences();
}

fn plan_claims(draft: &mut Draft<'_, Facts>, stack: &StackFacts) {
    let (name, planned) = (stack.id.short(), &stack.planned);
    draft.plan.claims = Some(json!(planned.claims));
    for holder in planned.overridden.iter().filter(|_| !draft.common.allow_managed) {
        let hint = "Delete that resource instead, or set `allow_managed: true` if it is gone";
        draft.refuse("Claimed", format!("The workload's place in `{name}` is claimed by {holder}"), hint);
    }
    for (entry, why) in &planned.staying {
        draft.warn(format!("{entry} stays, because {why}"));
    }
    for entry in &planned.unlisted {
        let (list, other) = (&entry.parameter, &entry.workload);
        let message = format!("`{list}` would be empty, but `{other}` still claims it and is missing from it");
        draft.refuse("StillClaimed", message, "Let that workload join again, or leave, first");
    }
    for entry in planned.claims.holders.values().flat_map(|(_, after)| after) {
        draft.uses(entry.property(&stack.id).id);
    }
}

/// Counts what an address or a gateway costs, and what it needs of its quota.
fn count_cost(draft: &mut Draft<'_, Facts>, change: &ResourceChange) {
    let zone = change.subnet.as_ref().and_then(|subnet| draft.facts.additions.gateways.get(subnet)?.clone());
    let (cents, quota) = match change.resource_type.as_str() {
        ResourceChange::ADDRESS => (ADDRESS_CENTS, Some(Quota::Addresses)),
        ResourceChange::GATEWAY => (GATEWAY_CENTS, zone.map(Quota::NatGateways)),
        _ => return,
    };
    if change.action == ResourceAction::Remove && change.deletes() {
        draft.plan.monthly_cost_cents -= cents;
    } else if change.action == ResourceAction::Add {
        draft.plan.monthly_cost_cents += cents;
        match quota {
            Some(quota) => draft.need(quota),
            None => draft.warn(format!(
                "The template does not show the zone of `{}`; if that zone's quota is full, the change rolls back",
                change.path
            )),
        }
    }
}

fn step(stack: &StackFacts, stages: &Stages) -> NewStep {
    let (name, edit, changes) = (stack.id.short(), &stack.planned.edit, stack.changes());
    let summary =
        format!("Update stack `{name}`: {}{}", in_words(edit), first_few(changes.iter().map(ToString::to_string)));
    let op = UpdateStackOp {
        stack: stack.id.clone(),
        edit: edit.clone(),
        may_destroy: paths(changes.iter().filter(|change| change.destroys())),
        outputs: stack.outputs.keys().cloned().collect(),
    };
    if !op.may_destroy.is_empty() {
        return stages.shrink.step(None, summary, op);
    }
    let added = changes.iter().filter(|change| change.action == ResourceAction::Add);
    let removals = first_few(added.clone().map(|change| format!("remove `{}`", change.path)));
    let undo = UpdateStackOp {
        stack: stack.id.clone(),
        edit: edit.reversed(),
        may_destroy: paths(added),
        outputs: Vec::new(),
    };
    let undo_summary = format!("Put the workload's entries in `{name}` back{removals}");
    stages.update.step(None, summary, op).undone_by(stages.update.undo, undo_summary, undo)
}

fn paths<'a>(changes: impl Iterator<Item = &'a ResourceChange>) -> BTreeSet<String> {
    changes.map(|change| change.path.clone()).collect()
}

fn in_words(edit: &Edit) -> String {
    let parts = [("list", &edit.add), ("unlist", &edit.remove)].into_iter().filter(|(_, entries)| !entries.is_empty());
    let phrases = parts.map(|(verb, entries)| {
        format!("{verb} {}", Vec::from_iter(entries.iter().map(ToString::to_string)).join(", "))
    });
    Vec::from_iter(phrases).join("; ")
}

/// The first few phrases, each after a semicolon, and the number of the others.
fn first_few(mut phrases: impl Iterator<Item = String>) -> String {
    let first: String = phrases.by_ref().take(MOST_NAMED).map(|phrase| format!("; {phrase}")).collect();
    match phrases.count() {
        0 => first,
        more => format!("{first}; and {more} more"),
    }
}
