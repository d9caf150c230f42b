//! Plans `env-join` and `env-leave`.

use serde_json::{Value, json};

use super::draft::{ADDRESS_CENTS, Draft, GATEWAY_CENTS};
use crate::effect::Effect;
use crate::error::Error;
use crate::facts::Facts;
use crate::op::Op;
use crate::plan::{State, Step, Task};
use crate::quota::Quota;
use crate::report::Engine;
use crate::request::{EnvJoin, Goal};
use crate::stack::{ALIASES, Fate, Harm, Preview, ResourceChange, StackFacts, UpdateStack, Version};
use crate::text::listed;

const MOST_NAMED: usize = 12;

pub fn plan(draft: &mut Draft<'_>, goal: &Goal, engine: Engine) {
    let join = if let Goal::EnvJoin(join) = goal { Some(join) } else { None };
    let Some(stack) = &draft.facts.stack else {
        return join.into_iter().for_each(|join| draft.missing("StackNotFound", format!("Stack `{}`", join.stack)));
    };
    let (name, reckoning) = (stack.id.short(), &stack.reckoning);
    draft.uses(name);
    draft.plan.claims = Some(reckoning.update.clone());
    obstacles(goal, stack, engine).into_iter().for_each(|reason| draft.refuse_with(reason));
    if let Some(warning) = downgrade(stack) {
        draft.warn(format!("Stack `{name}` {warning}"));
    }
    if let Some(join) = join {
        check_template(draft, join, stack);
    }
    for holder in reckoning.overridden.iter().filter(|_| !draft.common.allow_managed) {
        let hint = "Delete that resource instead, or set `allow_managed: true` if it is gone";
        draft.refuse("Claimed", format!("The workload's place in `{name}` is claimed by {holder}"), hint);
    }
    reckoning.staying.iter().for_each(|(entry, why)| draft.warn(format!("{entry} stays, because {why}")));
    for entry in &reckoning.unlisted {
        let message = format!(
            "`{}` would be empty, but `{}` still claims it and is missing from it",
            entry.parameter, entry.workload
        );
        draft.refuse("StillClaimed", message, "Let that workload join again, or leave, first");
    }
    for entry in reckoning.update.holders.values().flat_map(|(_, after)| after) {
        draft.uses(entry.slot(&stack.id).id);
    }
    draft.plan.outputs =
        stack.outputs.iter().map(|(name, output)| (name.clone(), json!(output.value))).collect::<Value>();
    if !reckoning.edit.is_empty() {
        update(draft, stack);
    }
}

/// Whatever rules out even a change set.
pub fn obstacles(goal: &Goal, stack: &StackFacts, engine: Engine) -> Vec<Error> {
    let (name, edit) = (stack.id.short(), &stack.reckoning.edit);
    let mut found = Vec::new();
    let mut refuse = |code, message: String, hint: &str| found.push(Error::conflict(code, message).hint(hint));
    let mut needed = edit.parameters().into_iter().map(String::as_str).collect::<std::collections::BTreeSet<_>>();
    if let Goal::EnvJoin(join) = goal {
        needed.extend(join.uses.iter().map(String::as_str).chain((!join.aliases.is_empty()).then_some(ALIASES)));
    } else if !edit.is_empty() || !stack.reckoning.update.holders.is_empty() {
        // The workload may be in one that cannot be read.
        needed.extend(stack.parameters.0.keys().map(String::as_str));
    }
    for (parameter, why) in
        needed.into_iter().filter_map(|parameter| Some((parameter, stack.parameters.obstacle(parameter)?)))
    {
        let message = format!("The parameter `{parameter}` of stack `{name}` {why}. {}", version_found(stack));
        refuse("MissingParameter", message, "Deploy a template that has it as a plain list");
    }
    if engine != Engine::Direct && !stack.has_role && (!edit.is_empty() || matches!(goal, Goal::EnvJoin(_))) {
        let message =
            format!("Stack `{name}` has no service role, so it would be updated with the function's own rights");
        let role = stack.offered_role.as_deref().unwrap_or("ROLE");
        refuse("NoServiceRole", message, &format!("Update it once with `--role-arn {role}`, or use `--engine direct`"));
    }
    if !edit.is_empty() && stack.has_language_extensions {
        let message =
            format!("Stack `{name}` uses `AWS::LanguageExtensions`, with which new parameter values may not apply");
        refuse("UnsupportedTransform", message, "Deploy the template without that transform");
    }
    if !stack.is_updatable()
        && (!edit.is_empty() || stack.status.starts_with("ROLLBACK") || stack.status.starts_with("DELETE"))
    {
        let hint = if stack.status == "UPDATE_ROLLBACK_FAILED" {
            "Run `aws cloudformation continue-update-rollback` first"
        } else {
            "Repair the stack first"
        };
        refuse("StackNotUpdatable", format!("Stack `{name}` is {}, and cannot be updated", stack.status), hint);
    }
    found
}

fn rank(version: Option<&String>) -> Option<Version> {
    version?.parse().ok()
}

/// Completes "The stack …".
fn downgrade(stack: &StackFacts) -> Option<String> {
    let highest = stack
        .reckoning
        .highest_version
        .as_ref()
        .filter(|highest| rank(Some(highest)) > rank(stack.version.as_ref()))?;
    let now = stack.version.as_ref().map_or("none".to_owned(), |version| format!("`{version}`"));
    Some(format!("has been downgraded: its template had version `{highest}`, and now has {now}"))
}

fn version_found(stack: &StackFacts) -> String {
    match (downgrade(stack), &stack.version) {
        (Some(downgrade), _) => format!("It {downgrade}"),
        (None, Some(version)) => format!("Its template has version `{version}`"),
        (None, None) => "Its template has no `Metadata.Version`".to_owned(),
    }
}

fn check_template(draft: &mut Draft<'_>, join: &EnvJoin, stack: &StackFacts) {
    const UPGRADE: &str = "Deploy a newer template on the environment, then try again";
    let (name, edit, found) = (stack.id.short(), &stack.reckoning.edit, version_found(stack));
    if let Some(least) = join.min_version.as_ref().filter(|least| rank(Some(least)) > rank(stack.version.as_ref())) {
        draft.refuse(
            "TemplateTooOld",
            format!("Stack `{name}` must have version `{least}` or later. {found}"),
            UPGRADE,
        );
    }
    let vacated = stack.parameters.vacated_by(edit);
    let is_still_used =
        |parameter: &String| !vacated.contains(parameter) && !stack.parameters.entries(parameter).is_empty();
    for (output, facts) in &stack.outputs {
        let may_appear = edit.add.iter().any(|entry| facts.depends_on.contains(&entry.parameter));
        if !facts.is_declared && facts.value.is_none() {
            draft.refuse("MissingOutput", format!("Stack `{name}` has no output `{output}`. {found}"), UPGRADE);
        } else if facts.value.is_none() && !may_appear {
            let message =
                format!("Stack `{name}` has its output `{output}` only under a condition that does not hold. {found}");
            let hint = if facts.depends_on.is_empty() {
                UPGRADE.to_owned()
            } else {
                format!("It depends on {}: see whether `uses` lacks one", listed(&facts.depends_on))
            };
            draft.refuse("MissingOutput", message, hint);
        } else if !facts.depends_on.is_disjoint(&vacated) {
            let lists = listed(facts.depends_on.intersection(&vacated));
            if may_appear || facts.depends_on.iter().any(is_still_used) {
                draft.warn(format!("The output `{output}` may disappear with the last user of {lists}"));
            } else {
                let message = format!("Stack `{name}` would lose its output `{output}` with the last user of {lists}");
                draft.refuse("MissingOutput", message, "Keep that list in `uses`, or stop asking for the output");
            }
        }
    }
}

fn update(draft: &mut Draft<'_>, stack: &StackFacts) {
    let (name, edit) = (stack.id.short(), &stack.reckoning.edit);
    let changes = match &stack.preview {
        Some(Preview::Failed(reason)) => {
            return draft.refuse(
                "ChangeSetFailed",
                format!("CloudFormation cannot update `{name}`: {reason}"),
                "Correct what the message names, then try again",
            );
        }
        Some(preview) => preview.changes(),
        None => return,
    };
    stack.harms.iter().for_each(|harm| draft.refuse_with(harm.reason.clone()));
    for change in changes.iter().filter(|change| change.fate == Fate::Remove && !change.deletes()) {
        draft.warn(format!("`{}` is retained outside the stack. A later join makes a new one", change.id(&stack.id)));
    }
    changes.iter().for_each(|change| count(draft, change));
    let paths = |is_wanted: fn(&ResourceChange) -> bool| {
        changes.iter().filter(|change| is_wanted(change)).map(|change| change.path.clone()).collect()
    };
    let op = UpdateStack {
        stack: stack.id.clone(),
        edit: edit.clone(),
        may_destroy: paths(ResourceChange::destroys),
        outputs: stack.outputs.keys().cloned().collect(),
    };
    let phrase = |verb: &str, entries: &std::collections::BTreeSet<_>| {
        (!entries.is_empty())
            .then(|| format!("{verb} {}", entries.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")))
    };
    let edits: Vec<String> = phrase("list", &edit.add).into_iter().chain(phrase("unlist", &edit.remove)).collect();
    let summary =
        format!("Update stack `{name}`: {}{}", edits.join("; "), named(changes.iter().map(ToString::to_string)));
    let key = if op.may_destroy.is_empty() {
        let undo = UpdateStack {
            edit: edit.reversed(),
            may_destroy: paths(|change| change.fate == Fate::Add),
            outputs: Vec::new(),
            ..op.clone()
        };
        let step = Step::new(State::UpdateStack, None, summary, op);
        let added = changes.iter().filter(|change| change.fate == Fate::Add);
        let removals = named(added.map(|change| format!("remove `{}`", change.path)));
        draft.add(step.undone_by(
            State::UndoUpdateStack,
            format!("Put the workload's entries in `{name}` back{removals}"),
            undo,
        ))
    } else {
        draft.add(Step::new(State::ShrinkStack, None, summary, op).irreversible())
    };
    draft.plan.outputs = json!({ "outputs_of": key });
    draft.plan.differences = stack.differences();
}

/// The first few, each after a semicolon. The plan's differences have them all.
fn named(mut phrases: impl Iterator<Item = String>) -> String {
    let first: String = phrases.by_ref().take(MOST_NAMED).map(|phrase| format!("; {phrase}")).collect();
    match phrases.count() {
        0 => first,
        more => format!("{first}; and {more} more"),
    }
}

fn count(draft: &mut Draft<'_>, change: &ResourceChange) {
    let cents = match change.kind.as_str() {
        ResourceChange::ADDRESS => ADDRESS_CENTS,
        ResourceChange::GATEWAY => GATEWAY_CENTS,
        _ => return,
    };
    match (change.fate, &change.zone) {
        (Fate::Remove, _) if change.deletes() => draft.plan.monthly_cost_cents -= cents,
        (Fate::Add, _) if change.kind == ResourceChange::ADDRESS => draft.need(Quota::Addresses),
        (Fate::Add, Some(zone)) => draft.need(Quota::NatGateways(zone.clone())),
        (Fate::Add, None) => draft
            .warn(format!("The zone of `{}` cannot be told; if its quota is full, the change rolls back", change.path)),
        _ => {}
    }
    if change.fate == Fate::Add {
        draft.plan.monthly_cost_cents += cents;
    }
}

/// Why an undo that was planned earlier cannot be done now.
pub fn missing_ground(task: &Task, stack: Option<&StackFacts>) -> Option<String> {
    let Op::UpdateStack(op) = &task.op else { return None };
    let Some(stack) = stack.filter(|stack| stack.id == op.stack) else { return Some("the stack is gone".into()) };
    let forbidden = stack.preview.iter().flat_map(Preview::changes).find(|change| op.forbids(change));
    match (&stack.preview, forbidden, stack.reckoning.staying.first()) {
        _ if !stack.is_updatable() => Some(format!("the stack is {}", stack.status)),
        (Some(Preview::Failed(reason)), ..) => Some(reason.clone()),
        (_, Some(change), _) => Some(format!("it would {change}, which the change did not add")),
        (.., Some((entry, why))) => Some(format!("{entry} must stay, because {why}")),
        _ => None,
    }
}

/// What undoing a join or a leave would take away besides the workload's entries.
pub fn undo_losses(facts: &Facts, undone_first: &[Effect]) -> Vec<Error> {
    // `missing_ground` refuses any removal of what the change did not add.
    let harms = facts.stack.iter().flat_map(|stack| &stack.harms).filter(|harm| !harm.is_unasked_removal());
    // What depends on the stack may go with a transaction's later steps. It is read again when this undo's turn comes.
    let is_certain =
        |harm: &&Harm| undone_first.is_empty() || harm.is_data_of_last_user() || harm.is_unrelated_change();
    harms.filter(is_certain).map(|harm| harm.reason.clone()).collect()
}
