//! Which settings Batch can update in place, and the plan for such an update.

use stepback_batch::actions::UpdateEnvironmentOp;
use stepback_batch::facts::Environment;
use stepback_batch::fields::written_name;
use stepback_batch::settings::Settings;

use super::images;
use super::rules::{is_best_fit, is_fargate, is_service_linked, text};
use crate::batch::{Draft, Reversible, check_drainable};

/// What it would take to update one setting in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InPlace {
    /// No instance is replaced.
    Scaling,
    ReplacingInstances,
    /// Batch cannot update it, for this reason.
    Impossible(&'static str),
}

impl InPlace {
    pub fn of(field: &str, environment: &Environment, (before, after): (&Settings, &Settings)) -> Self {
        let role = text(&environment.definition, "serviceRole");
        match field {
            "maxvCpus" if environment.is_scaled_above(after) => {
                Self::Impossible("Batch has scaled the environment beyond that maximum")
            }
            "minvCpus" | "maxvCpus" | "scalingPolicy" => Self::Scaling,
            "subnets" | "securityGroupIds" if is_fargate(before) => Self::Scaling,
            _ if is_fargate(before) || is_fargate(after) => {
                Self::Impossible("Fargate allows only vCPUs, subnets and security groups to change")
            }
            "spotIamFleetRole" => Self::Impossible("that field cannot be updated"),
            _ if is_best_fit(before) || is_best_fit(after) => Self::Impossible("the allocation strategy is BEST_FIT"),
            _ if !role.is_empty() && !is_service_linked(role) => {
                Self::Impossible("the environment does not use Batch's service-linked role")
            }
            _ => Self::ReplacingInstances,
        }
    }

    pub fn explanation(self) -> String {
        match self {
            Self::Scaling => "AWS can apply it in place, and replaces no instance".to_owned(),
            Self::ReplacingInstances => {
                "AWS can apply it in place, but replaces the instances and ends their jobs".to_owned()
            }
            Self::Impossible(why) => format!("AWS cannot apply it in place, since {why}"),
        }
    }
}

/// Plans to update the settings that are `changed`.
pub fn plan(
    draft: &mut Draft<'_>,
    stage: Reversible<UpdateEnvironmentOp>,
    environment: &Environment,
    (before, after): (&Settings, &Settings),
    changed: &[(String, InPlace)],
) {
    let name = &environment.name;
    let hint = "Use `strategy: blue-green`, which needs no update and ends no job";
    for (field, how) in changed.iter().filter(|(_, how)| matches!(how, InPlace::Impossible(_))) {
        draft.refuse("NotInPlace", format!("`{}`: {}", written_name(field), how.explanation()), hint);
    }
    let replaces_instances = changed.iter().any(|(_, how)| *how == InPlace::ReplacingInstances);
    if replaces_instances {
        check_drainable(draft, environment);
        images::warn_of_unpinned(draft, images::unpinned_templates(after));
        match environment.tasks {
            0 => draft.warn(format!(
                "A job that starts on an old instance of `{name}` during the update gets only as long as its update \
                 policy allows"
            )),
            jobs => draft.refuse(
                "JobsWouldBeKilled",
                format!("Updating `{name}` in place replaces its instances, on which {jobs} jobs are running"),
                hint,
            ),
        }
    }
    let only_changed = |settings: &Settings| {
        changed.iter().map(|(field, _)| (field.clone(), settings.get(field).cloned().unwrap_or_default())).collect()
    };
    let update = |from, to| UpdateEnvironmentOp {
        environment: name.clone(),
        from: only_changed(from),
        to: only_changed(to),
        replaces_instances,
    };
    let step = stage.step(None, format!("Update `{name}` in place"), update(before, after));
    draft.add(step.undone_by(stage.undo, format!("Give `{name}` its old settings back"), update(after, before)));
}
