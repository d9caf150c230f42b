//! Which image an environment's instances start from. Several settings can name one, and some name "the newest".

use serde_json::Value;
use stepback_batch::settings::Settings;

use super::rules::has_instances;
use crate::batch::Draft;

const IMAGE: &str = "imageId";
const OVERRIDE: &str = "imageIdOverride";
const CONFIGURATION: &str = "ec2Configuration";
const TEMPLATE: &str = "launchTemplate";

fn configurations(settings: &Settings) -> &[Value] {
    settings.get(CONFIGURATION).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn has_override(settings: &Settings) -> bool {
    configurations(settings).iter().any(|one| one[OVERRIDE].is_string())
}

fn has_image(settings: &Settings) -> bool {
    settings.get(IMAGE).is_some_and(Value::is_string)
}

/// AWS's documents disagree on whether `imageId` or `imageIdOverride` wins. So setting one takes the other away.
pub fn keep_only_the_requested(draft: &mut Draft<'_>, set: &Settings, after: &mut Settings) {
    match (has_image(set), has_override(set)) {
        (true, true) => draft.refuse(
            "InvalidSettings",
            "`set` names an image in both `image_id` and `image_id_override`, and AWS does not say which wins",
            "Keep one of the two",
        ),
        (true, false) => {
            let all = after.get_mut(CONFIGURATION).and_then(Value::as_array_mut).into_iter().flatten();
            for configuration in all.filter_map(Value::as_object_mut) {
                configuration.shift_remove(OVERRIDE);
            }
        }
        (false, true) => drop(after.shift_remove(IMAGE)),
        (false, false) => {}
    }
}

/// Warns where another setting may win over the image that the request names.
pub fn warn_of_other_images(draft: &mut Draft<'_>, set: &Settings, after: &Settings) {
    let is_set = |field: &str| set.get(field).is_some_and(|value| !value.is_null());
    let has_exceptions = after.get(TEMPLATE).is_some_and(|template| template["overrides"].is_array());
    if has_image(after) && has_override(after) {
        draft
            .warn("Both `image_id` and `image_id_override` name an image, as before. Set one to drop the other".into());
    } else if has_image(after) && !has_image(set) && (is_set(CONFIGURATION) || is_set(TEMPLATE)) {
        draft.warn("`image_id` stays, and still chooses the image. Add `image_id: null` to `set` to end that".into());
    }
    if has_exceptions && (has_image(set) || has_override(set)) {
        draft.warn("Instance types whose template in `launch_template.overrides` names an image keep that one".into());
    }
}

/// The launch templates that have no fixed version, in words. Batch looks those up again for new instances.
pub fn unpinned_templates(settings: &Settings) -> Vec<String> {
    let Some(main) = settings.get(TEMPLATE) else { return Vec::new() };
    let unpinned = |template: &Value| {
        let name = template["launchTemplateName"].as_str().or(template["launchTemplateId"].as_str())?;
        let version = template["version"].as_str().unwrap_or("$Default");
        version.starts_with('$').then(|| format!("today's `{version}` version of launch template `{name}`"))
    };
    [main].into_iter().chain(main["overrides"].as_array().into_iter().flatten()).filter_map(unpinned).collect()
}

/// The templates and images that Batch would look up again for a copy, in words.
pub fn unpinned_in_a_copy(settings: &Settings) -> Vec<String> {
    let all = configurations(settings);
    let is_fixed = has_image(settings) || (!all.is_empty() && all.iter().all(|one| one[OVERRIDE].is_string()));
    let unless = if settings.contains_key(TEMPLATE) { ", unless the launch template names one" } else { "" };
    let image = (has_instances(settings) && !is_fixed).then(|| format!("Batch's newest image{unless}"));
    unpinned_templates(settings).into_iter().chain(image).collect()
}

/// Batch does not tell which version the old instances got, so the plan cannot say whether the new one differs.
pub fn warn_of_unpinned(draft: &mut Draft<'_>, unpinned: Vec<String>) {
    for what in unpinned {
        draft.warn(format!("New instances get {what}. That may differ from what the old ones have"));
    }
}

/// Refuses a copy that would use an image on which Batch no longer creates environments.
pub fn check_not_retired(draft: &mut Draft<'_>, settings: &Settings) {
    let is_retired = |one: &Value| {
        matches!(one["imageType"].as_str(), Some("ECS_AL2" | "ECS_AL2_NVIDIA")) && one[OVERRIDE].is_null()
    };
    if has_image(settings) || !configurations(settings).iter().any(is_retired) {
        return;
    }
    let message = "Batch no longer creates environments on its Amazon Linux 2 images";
    if settings.contains_key(TEMPLATE) {
        draft.warn(format!("{message}, so the copy fails unless its launch template names an image"));
    } else {
        draft.refuse("RetiredImage", message, "Add `ec2_configuration: [{ image_type: ECS_AL2023 }]` to `set`");
    }
}
