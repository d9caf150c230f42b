//! Plans to create the successor, as a copy of the old environment with the new settings.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use stepback_batch::actions::{CreateEnvironmentOp, DeleteEnvironmentOp, SwitchEnvironmentOp, UpdateEnvironmentOp};
use stepback_batch::facts::Environment;
use stepback_batch::ids::EnvironmentName;
use stepback_batch::settings::{Settings, UPDATE_POLICY};
use stepback_model::tags::{self, MOST_TAGS};
use stepback_model::text::sha256;

use super::images;
use super::rules::{MOST_IN_REGION, is_fargate, is_service_linked};
use super::stages::CopyStages;
use crate::batch::Draft;

/// Plans a copy of `old` that has these compute resources, and returns its name.
pub fn plan(draft: &mut Draft<'_>, stages: &CopyStages, old: &Environment, resources: Settings) -> EnvironmentName {
    if draft.facts.environments.len() >= MOST_IN_REGION {
        let message = format!("The region has {MOST_IN_REGION} compute environments, which is Batch's fixed limit");
        draft.refuse("TooManyEnvironments", message, "Delete one first");
    }
    images::check_not_retired(draft, &resources);
    images::warn_of_unpinned(draft, images::unpinned_in_a_copy(&resources));
    // Only an update can set the update policy, and Fargate has none.
    let update_policy = old.update_policy.as_ref().filter(|_| !is_fargate(&resources));
    let definition = definition(draft, old, resources);

    // The name is derived from the definition, so that planning twice gives the same digest.
    let candidate = |salt: usize| {
        format!("{:.119}-{}", old.known_as(), &sha256(json!([old.arn, definition, salt]).to_string())[..8])
    };
    let name = (0..).map(candidate).find(|name| draft.facts.environment(name).is_none()).unwrap_or_default();
    let name = EnvironmentName::from(name.as_str());

    let (made_by, (disable_stage, delete_stage)) = (Some(stages.create.key(None)), stages.create.undo);
    let disable = SwitchEnvironmentOp { made_by: made_by.clone(), ..SwitchEnvironmentOp::disable(&name, Vec::new()) };
    let delete = DeleteEnvironmentOp { environment: name.clone(), made_by, if_proven_by: None };
    let summary = format!("Create `{name}`, a copy of `{}` with the new settings", old.name);
    let step = (stages.create.step(None, summary, CreateEnvironmentOp { name: name.clone(), definition }))
        .undone_by(disable_stage, format!("See that `{name}` is disabled"), disable.even_if_invalid())
        .undone_by(delete_stage, format!("Delete `{name}`"), delete);
    draft.add(step);

    if let Some(policy) = update_policy {
        let [from, to] =
            [Value::Null, policy.clone()].map(|value| Settings::from_iter([(UPDATE_POLICY.into(), value)]));
        let op = UpdateEnvironmentOp { environment: name.clone(), from, to, replaces_instances: false };
        draft.add(stages.set_update_policy.step(None, format!("Give `{name}` the old update policy"), op));
    }
    name
}

fn definition(draft: &mut Draft<'_>, old: &Environment, resources: Settings) -> Settings {
    let mut definition = old.definition.clone();
    definition.insert("computeResources".into(), resources.into());
    // The service-linked role is the default, and naming it would need the right to pass it.
    definition.retain(|field, role| field != "serviceRole" || !role.as_str().is_some_and(is_service_linked));
    definition.insert("tags".into(), copied_tags(draft, old).into());
    definition.values_mut().for_each(Value::sort_all_objects);
    definition
}

/// The tags that the copy takes from `old`. The action adds those of the request and of the change.
fn copied_tags(draft: &mut Draft<'_>, old: &Environment) -> Settings {
    let common = draft.common;
    if common.tags.contains_key(tags::PROTECT) {
        draft.warn("The copy is tagged `stepback:protect`, so a rollback would leave it and end `stuck`".into());
    }
    let mut copied = old.definition.get("tags").and_then(Value::as_object).cloned().unwrap_or_default();
    copied.retain(|key, _| !["aws:", "stepback:"].iter().any(|prefix| key.to_lowercase().starts_with(prefix)));
    copied.insert(tags::NAME.into(), json!(old.known_as()));

    let added = [tags::CHANGE, tags::STEP, tags::ORIGIN].into_iter().chain(common.expires.map(|_| tags::EXPIRES));
    let keys: BTreeSet<&str> = copied.keys().chain(common.tags.keys()).map(String::as_str).chain(added).collect();
    if keys.len() > MOST_TAGS {
        let message = format!("The copy would have {} tags, and Batch allows {MOST_TAGS}", keys.len());
        draft.refuse("TooManyTags", message, "Take some off the environment, or out of `tags`");
    }
    copied
}
