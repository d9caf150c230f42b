//! Plans `batch-replace`: finds what differs, and chooses between an update in place and a second environment.

use std::collections::BTreeSet;

use serde_json::json;
use stepback_batch::facts::Environment;
use stepback_batch::fields::written_name;
use stepback_batch::ids::EnvironmentName;
use stepback_batch::settings::{Settings, setting_text, without_empties};
use stepback_model::plan::Difference;

use super::fields::{BatchReplace, Replacement, Strategy};
use super::in_place::{self, InPlace};
use super::stages::Stages;
use super::{copy, images, rules, switch_over};
use crate::batch::{Draft, find};

pub fn plan(draft: &mut Draft<'_>, stages: &Stages, request: &BatchReplace) {
    let facts = draft.facts;
    let old = find(draft, &request.compute_environment);
    let serving = match (&request.replacement, old) {
        (Replacement::Set(set), Some(old)) => with_settings(draft, stages, request, old, set),
        (Replacement::Set(_), None) => return missing(draft, &request.compute_environment),
        (Replacement::To(name), old) => {
            // The exact name goes first, because a kept environment still has the name that its successor goes by.
            let Some(new) = facts.environment(name.as_str()).or_else(|| find(draft, name)) else {
                return missing(draft, name);
            };
            match old.filter(|old| old.name != new.name) {
                Some(old) => with_existing(draft, stages, request, old, new),
                None => draft.warn(format!("There is no `{}` to replace", request.compute_environment)),
            }
            new.name.clone()
        }
    };
    draft.uses(&serving);
    let queues = facts
        .queues
        .iter()
        .filter(|queue| queue.order.has(&serving) || old.is_some_and(|old| queue.order.has(&old.name)));
    draft.plan.outputs["compute_environment"] = json!(serving);
    draft.plan.outputs["queues"] = queues.map(|queue| json!(queue.name)).collect();
}

fn missing(draft: &mut Draft<'_>, name: &EnvironmentName) {
    draft.missing("NoSuchComputeEnvironment", format!("Compute environment `{name}`"));
}

/// Plans a request with `set`, and returns the environment that serves afterwards.
fn with_settings(
    draft: &mut Draft<'_>,
    stages: &Stages,
    request: &BatchReplace,
    old: &Environment,
    set: &Settings,
) -> EnvironmentName {
    let name = &old.name;
    let Some(before) = old.resources() else {
        let message = format!("Batch does not manage the instances of `{name}`, so `set` has nothing to set");
        draft.refuse("Unmanaged", message, "Use `to`");
        return name.clone();
    };
    let after = apply(draft, before, set);
    let changed = compare(draft, old, (before, &after));
    let refreshes = request.refresh && !images::unpinned_in_a_copy(&after).is_empty();
    if request.refresh && !refreshes {
        draft.warn(format!("There is nothing to refresh: `{name}` looks up no image and no template version"));
    }
    if changed.is_empty() && !refreshes {
        if !old.serves() {
            let (state, status) = (old.readiness.state, old.readiness.status);
            draft.warn(format!("`{name}` has these settings already, and stays {state} and {status}"));
        }
        return name.clone();
    }
    images::warn_of_other_images(draft, set, &after);
    for (field, fault) in rules::faults(&after) {
        let message = format!("In the new settings, `{}` {fault}", written_name(field));
        draft.refuse("InvalidSettings", message, "Correct `set`. There, `null` takes a field away");
    }
    check_mix(draft, old, &after);
    draft.alters(name, &old.marks);

    let only_scales = !refreshes && changed.iter().all(|(_, how)| *how == InPlace::Scaling);
    let is_in_place = match request.strategy {
        Strategy::Auto => only_scales && request.canary.is_none() && old.is_valid(),
        Strategy::InPlace => true,
        Strategy::BlueGreen => false,
    };
    if is_in_place {
        in_place::plan(draft, stages.update, old, (before, &after), &changed);
        return name.clone();
    }
    let new = copy::plan(draft, &stages.copy, old, after);
    switch_over::plan(draft, stages, request, old, &new);
    new
}

/// Plans a request with `to`.
fn with_existing(draft: &mut Draft<'_>, stages: &Stages, request: &BatchReplace, old: &Environment, new: &Environment) {
    let is_retired = draft.facts.queues_of(&old.name).next().is_none() && !old.is_enabled();
    if is_retired && request.keep_old != Some(false) {
        return;
    }
    if new.is_invalid() {
        let message = format!("`{}` is INVALID: {}", new.name, new.readiness.reason);
        draft.refuse("InvalidEnvironment", message, "Repair it first");
    }
    if let (Some(before), Some(after)) = (old.resources(), new.resources()) {
        compare(draft, old, (before, after));
        check_mix(draft, old, after);
    }
    draft.alters(&old.name, &old.marks);
    switch_over::plan(draft, stages, request, old, &new.name);
}

/// The compute resources that result from `set`.
fn apply(draft: &mut Draft<'_>, before: &Settings, set: &Settings) -> Settings {
    let mut after = before.clone();
    after.extend(set.iter().map(|(name, value)| (name.clone(), without_empties(value))));
    after.retain(|_, value| !value.is_null());
    if !rules::is_fargate(&after) && before.contains_key("minvCpus") {
        // An environment with instances always has a minimum, so taking it away means zero.
        after.entry("minvCpus").or_insert(json!(0));
    }
    images::keep_only_the_requested(draft, set, &mut after);
    after
}

/// Lists each setting that differs in the plan. Returns those settings, with what an update in place would take.
fn compare(
    draft: &mut Draft<'_>,
    old: &Environment,
    (before, after): (&Settings, &Settings),
) -> Vec<(String, InPlace)> {
    let mut changed = Vec::new();
    for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        let [from, to] = [before, after].map(|settings| setting_text(name, settings.get(name)));
        if from != to {
            let (field, how) = (written_name(name).to_owned(), InPlace::of(name, old, (before, after)));
            draft.plan.differences.push(Difference { field, before: from, after: to, note: how.explanation() });
            changed.push((name.clone(), how));
        }
    }
    changed
}

/// Refuses compute resources that Batch would not allow beside those already in the old environment's queues.
fn check_mix(draft: &mut Draft<'_>, old: &Environment, new: &Settings) {
    let facts = draft.facts;
    for queue in facts.queues_of(&old.name) {
        let mut others = facts.environments_of(queue).filter_map(Environment::resources);
        if let Some(why) = others.find_map(|other| rules::forbidden_mix(new, other)) {
            let message = format!("The new environment cannot join queue `{}`: {why}", queue.name);
            draft.refuse("ForbiddenMix", message, "Give such jobs a queue of their own");
        }
    }
}
