//! Plans `batch-replace`: what differs, and whether it goes in place or to a second environment.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::rules::{self, InPlace};
use super::switch_over::{self, Successor};
use super::{MOST_OF_EACH, check_drainable, find, images};
use crate::batch::{BatchFacts, Environment, Settings, Status, Switch, UPDATE_POLICY, setting_text, without_empties};
use crate::batch_op::{CreateEnvironment, DeleteEnvironment, SwitchEnvironment, UpdateEnvironment};
use crate::ids::EnvironmentName;
use crate::plan::{Difference, State, Step};
use crate::planner::draft::Draft;
use crate::request::{BatchReplace, Replacement, Strategy, written_name};
use crate::tags;
use crate::text::sha256;

pub fn plan<'a>(draft: &mut Draft<'a>, batch: &'a BatchFacts, goal: &BatchReplace) {
    let old = find(draft, batch, &goal.compute_environment);
    let missing = |draft: &mut Draft<'_>, name| {
        draft.missing("NoSuchComputeEnvironment", format!("Compute environment `{name}`"))
    };
    let serving = match (&goal.replacement, old) {
        (Replacement::Set(set), Some(old)) => with_settings(draft, batch, goal, old, set),
        (Replacement::Set(_), None) => return missing(draft, &goal.compute_environment),
        (Replacement::To(name), old) => {
            // A replaced environment that was kept still has the name that its successor goes by.
            let Some(new) = batch.environment(name.as_str()).or_else(|| find(draft, batch, name)) else {
                return missing(draft, name);
            };
            match old.filter(|old| old.name != new.name) {
                Some(old) => with_existing(draft, batch, goal, old, new),
                None => draft.warn(format!("There is no `{}` to replace", goal.compute_environment)),
            }
            new.name.clone()
        }
    };
    draft.uses(&serving);
    let queues = batch
        .queues
        .iter()
        .filter(|queue| queue.order.has(&serving) || old.is_some_and(|old| queue.order.has(&old.name)));
    draft.plan.outputs["compute_environment"] = json!(serving);
    draft.plan.outputs["queues"] = queues.map(|queue| json!(queue.name)).collect();
}

/// Enters each field that differs in the plan, and gives the fields with what AWS could do about each.
fn compare(
    draft: &mut Draft<'_>,
    old: &Environment,
    (before, after): (&Settings, &Settings),
) -> Vec<(String, InPlace)> {
    let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let mut verdicts = Vec::new();
    for name in names {
        let [from, to] = [before, after].map(|settings| setting_text(name, settings.get(name)));
        if from != to {
            let verdict = rules::in_place(old, (before, after), name);
            draft.plan.differences.push(Difference {
                field: written_name(name).to_owned(),
                before: from,
                after: to,
                note: verdict.explanation(),
            });
            verdicts.push((name.clone(), verdict));
        }
    }
    verdicts
}

/// Returns the environment that serves afterwards.
fn with_settings(
    draft: &mut Draft<'_>,
    batch: &BatchFacts,
    goal: &BatchReplace,
    old: &Environment,
    set: &Settings,
) -> EnvironmentName {
    let Some(before) = old.resources() else {
        draft.refuse(
            "Unmanaged",
            format!("Batch does not manage the instances of `{}`, so `set` has nothing to set", old.name),
            "Use `to`",
        );
        return old.name.clone();
    };
    let mut after = before.clone();
    after.extend(set.iter().map(|(name, value)| (name.clone(), without_empties(value))));
    after.retain(|_, value| !value.is_null());
    if !rules::is_fargate(&after) && before.contains_key("minvCpus") {
        // Batch always has one.
        after.entry("minvCpus").or_insert(json!(0));
    }
    images::keep_only_the_requested(draft, set, &mut after);
    let verdicts = compare(draft, old, (before, &after));
    let refreshes = goal.refresh && !images::moving_in_a_copy(&after).is_empty();
    if goal.refresh && !refreshes {
        draft.warn(format!("There is nothing to refresh: `{}` looks up no image and no template version", old.name));
    }
    if verdicts.is_empty() && !refreshes {
        if !old.serves() {
            draft.warn(format!(
                "`{}` has these settings already, and stays {} and {}",
                old.name, old.standing.state, old.standing.status
            ));
        }
        return old.name.clone();
    }
    images::warn_of_rivals(draft, set, &after);
    for (field, fault) in rules::faults(&after) {
        draft.refuse(
            "InvalidSettings",
            format!("In the new settings, `{}` {fault}", written_name(field)),
            "Correct `set`. There, `null` takes a field away",
        );
    }
    check_mix(draft, batch, old, &after);
    draft.alters(&old.name, &old.standing.marks);
    let only_scales = !refreshes && verdicts.iter().all(|(_, verdict)| *verdict == InPlace::Scaling);
    let is_simple = only_scales && goal.canary.is_none() && old.standing.status == Status::Valid;
    if goal.strategy == Strategy::InPlace || (goal.strategy == Strategy::Auto && is_simple) {
        update(draft, old, (before, &after), &verdicts);
        return old.name.clone();
    }
    let name = create(draft, batch, old, after);
    switch_over::plan(draft, batch, goal, old, &Successor { name: name.clone(), existing: None });
    name
}

fn check_mix(draft: &mut Draft<'_>, batch: &BatchFacts, old: &Environment, new: &Settings) {
    for queue in batch.queues_of(&old.name) {
        let neighbours = queue.order.names().filter_map(|name| batch.environment(name.as_str())?.resources());
        if let Some(why) = neighbours.filter_map(|other| rules::forbidden_mix(new, other)).next() {
            draft.refuse(
                "ForbiddenMix",
                format!("The new environment cannot join queue `{}`: {why}", queue.name),
                "Give such jobs a queue of their own",
            );
        }
    }
}

fn update(
    draft: &mut Draft<'_>,
    old: &Environment,
    (before, after): (&Settings, &Settings),
    verdicts: &[(String, InPlace)],
) {
    let name = &old.name;
    let hint = "Use `strategy: blue-green`, which needs no update and ends no job";
    for (field, verdict) in verdicts.iter().filter(|(_, verdict)| matches!(verdict, InPlace::Impossible(_))) {
        draft.refuse("NotInPlace", format!("`{}`: {}", written_name(field), verdict.explanation()), hint);
    }
    let replaces_instances = verdicts.iter().any(|(_, verdict)| *verdict == InPlace::ReplacingInstances);
    if replaces_instances {
        check_drainable(draft, old);
        images::warn_of_moves(draft, images::moving_templates(after));
    }
    if replaces_instances && old.tasks > 0 {
        draft.refuse(
            "JobsWouldBeKilled",
            format!("Updating `{name}` in place replaces its instances, on which {} jobs are running", old.tasks),
            hint,
        );
    } else if replaces_instances {
        draft.warn(format!("A job that starts on an old instance of `{name}` during the update gets only as long as its update policy allows"));
    }
    let changed = |settings: &Settings| {
        verdicts.iter().map(|(field, _)| (field.clone(), settings.get(field).cloned().unwrap_or_default())).collect()
    };
    let op = |from, to| UpdateEnvironment {
        environment: name.clone(),
        from: changed(from),
        to: changed(to),
        replaces_instances,
    };
    let step = Step::new(State::UpdateEnvironment, None, format!("Update `{name}` in place"), op(before, after));
    draft.add(step.undone_by(
        State::UndoUpdateEnvironment,
        format!("Give `{name}` its old settings back"),
        op(after, before),
    ));
}

fn create(draft: &mut Draft<'_>, batch: &BatchFacts, old: &Environment, resources: Settings) -> EnvironmentName {
    if batch.environments.len() >= MOST_OF_EACH {
        draft.refuse(
            "TooManyEnvironments",
            format!("The region has {MOST_OF_EACH} compute environments, which is Batch's fixed limit"),
            "Delete one first",
        );
    }
    let known_as = old.known_as();
    let mut definition = old.definition.clone();
    images::check_not_retired(draft, &resources);
    images::warn_of_moves(draft, images::moving_in_a_copy(&resources));
    let update_policy = old.update_policy.as_ref().filter(|_| !rules::is_fargate(&resources));
    definition.insert("computeResources".into(), resources.into());
    // It is the default, and naming it would need the right to pass it.
    definition.retain(|field, role| field != "serviceRole" || !role.as_str().is_some_and(rules::is_service_linked));
    if draft.common.tags.contains_key(tags::PROTECT) {
        draft.warn("The copy is tagged `stepback:protect`, so a rollback would leave it and end `stuck`".into());
    }
    let is_copied = |key: &String| !["aws:", "stepback:"].iter().any(|prefix| key.to_lowercase().starts_with(prefix));
    let mut all_tags: Settings = definition.get("tags").and_then(Value::as_object).cloned().unwrap_or_default();
    all_tags.retain(|key, _| is_copied(key));
    all_tags.insert(tags::NAME.into(), json!(known_as));
    let added = [tags::CHANGE, tags::STEP, tags::ORIGIN].into_iter().chain(draft.common.expires.map(|_| tags::EXPIRES));
    let keys: BTreeSet<&str> =
        all_tags.keys().chain(draft.common.tags.keys()).map(String::as_str).chain(added).collect();
    if keys.len() > tags::MOST_TAGS {
        let message = format!("The copy would have {} tags, and Batch allows {}", keys.len(), tags::MOST_TAGS);
        draft.refuse("TooManyTags", message, "Take some off the environment, or out of `tags`");
    }
    definition.insert("tags".into(), all_tags.into());
    definition.values_mut().for_each(Value::sort_all_objects);

    // The name follows from the request, so that planning twice gives one digest.
    let candidate =
        |salt: usize| format!("{known_as:.119}-{}", &sha256(json!([old.arn, definition, salt]).to_string())[..8]);
    let name = (0..).map(candidate).find(|name| batch.environment(name).is_none()).unwrap_or_default();
    let name = EnvironmentName::from(name.as_str());

    let step = Step::new(
        State::CreateEnvironment,
        None,
        format!("Create `{name}`, a copy of `{}` with the new settings", old.name),
        CreateEnvironment { name: name.clone(), definition },
    );
    let made_by = Some(step.key().clone());
    let disable = SwitchEnvironment {
        made_by: made_by.clone(),
        may_be_invalid: true,
        ..super::steps::switch(&name, Switch::Disabled, Vec::new())
    };
    let step = step.undone_by(State::DisableCreated, format!("See that `{name}` is disabled"), disable);
    draft.add(step.undone_by(
        State::UndoCreateEnvironment,
        format!("Delete `{name}`"),
        DeleteEnvironment { environment: name.clone(), made_by, if_proven_by: None },
    ));

    // Only an update can set this, and not on Fargate.
    if let Some(policy) = update_policy {
        let [from, to] =
            [Value::Null, policy.clone()].map(|value| [(UPDATE_POLICY.to_owned(), value)].into_iter().collect());
        let op = UpdateEnvironment { environment: name.clone(), from, to, replaces_instances: false };
        draft.add(Step::new(State::CopyUpdatePolicy, None, format!("Give `{name}` the old update policy"), op));
    }
    name
}

fn with_existing(draft: &mut Draft<'_>, batch: &BatchFacts, goal: &BatchReplace, old: &Environment, new: &Environment) {
    let is_retired = batch.queues_of(&old.name).next().is_none() && old.standing.state == Switch::Disabled;
    if is_retired && goal.keep_old != Some(false) {
        return;
    }
    if new.standing.status == Status::Invalid {
        draft.refuse(
            "InvalidEnvironment",
            format!("`{}` is INVALID: {}", new.name, new.standing.reason),
            "Repair it first",
        );
    }
    if let (Some(before), Some(after)) = (old.resources(), new.resources()) {
        compare(draft, old, (before, after));
        check_mix(draft, batch, old, after);
    }
    draft.alters(&old.name, &old.standing.marks);
    switch_over::plan(draft, batch, goal, old, &Successor { name: new.name.clone(), existing: Some(new) });
}
