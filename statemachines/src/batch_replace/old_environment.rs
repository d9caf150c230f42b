//! Plans what becomes of the replaced environment. Until a job has succeeded on its successor, it is the only way back.

use serde_json::{Value, json};
use stepback_batch::actions::{CheckSuccessorOp, DeleteEnvironmentOp, ExpireEnvironment, KEPT_FOR};
use stepback_batch::facts::Environment;
use stepback_batch::ids::EnvironmentName;
use stepback_model::tags::{EXPIRES, ExpiresBy, MOST_TAGS};

use super::fields::BatchReplace;
use super::stages::Stages;
use crate::batch::Draft;
use crate::batch::retirement::plan_deletion;

pub fn plan(draft: &mut Draft<'_>, stages: &Stages, request: &BatchReplace, old: &Environment, new: &EnvironmentName) {
    let name = &old.name;
    match request.keep_old {
        Some(false) => return plan_deletion(draft, stages.delete, old),
        Some(true) => {}
        None if old.marks.protected => {
            draft.warn(format!("`{name}` is tagged `stepback:protect`, so it stays, disabled"))
        }
        // The canary is a job that has succeeded on the successor.
        None if request.canary.is_some() => return plan_deletion(draft, stages.delete, old),
        None if old.marks.expires_by().is_some_and(|tag| ExpiresBy::read(&tag) == ExpiresBy::Never) => {
            draft.warn(format!("`{name}` is tagged `{EXPIRES}: never`, so it stays, disabled"));
        }
        None => keep_unless_a_job_succeeds(draft, stages, old, new),
    }
    if let Some(least @ 1..) = old.setting("minvCpus").and_then(Value::as_u64) {
        draft.warn(format!("For as long as `{name}` is kept, its {least} minimum vCPUs run and are billed"));
    }
}

/// Plans both outcomes. When the change runs, the check decides which of the two steps does anything.
fn keep_unless_a_job_succeeds(draft: &mut Draft<'_>, stages: &Stages, old: &Environment, new: &EnvironmentName) {
    let (name, earlier) = (&old.name, old.marks.expires.clone());
    if earlier.is_none() && old.tag_count >= MOST_TAGS {
        let message = format!("`{name}` has {MOST_TAGS} tags, so there is no room for `{EXPIRES}`");
        draft.refuse("TooManyTags", message, "Take a tag off, or set `keep_old`");
    }
    let op = CheckSuccessorOp { old_arn: old.arn.clone(), successor: new.clone() };
    let check = draft.add(stages.check_successor.step(None, format!("See whether a job has succeeded on `{new}`"), op));
    draft.plan.outputs["kept"] = json!({ "outputs_of": check });

    let (restore_tag, remove_tag) = stages.expire.undo;
    let undo = if earlier.is_some() { restore_tag } else { remove_tag };
    let op = ExpireEnvironment { environment: name.clone(), checked_by: Some(check.clone()), to: None, earlier };
    let summary = format!("If none has, keep `{name}`, disabled, with the tag `{EXPIRES}` {KEPT_FOR} ahead");
    let step = stages.expire.step(None, summary, op.clone());
    draft.add(step.undone_by(undo, format!("Take the new expiry off `{name}`"), op));

    let op = DeleteEnvironmentOp { environment: name.clone(), made_by: None, if_proven_by: Some(check) };
    draft.add(stages.delete.step(None, format!("If one has, delete `{name}`"), op));
}
