//! What becomes of a replaced environment. It is the only way back until a job has succeeded on its successor.

use serde_json::json;

use super::steps;
use crate::batch::{Environment, KEPT_FOR, Switch};
use crate::batch_op::{CheckSuccessor, DeleteEnvironment, ExpireEnvironment};
use crate::ids::EnvironmentName;
use crate::janitor::ExpiresBy;
use crate::plan::{State, Step};
use crate::planner::draft::Draft;
use crate::request::BatchReplace;
use crate::tags::{EXPIRES, MOST_TAGS};

pub fn plan(draft: &mut Draft<'_>, goal: &BatchReplace, old: &Environment, new: &EnvironmentName) {
    match goal.keep_old {
        Some(false) => return steps::delete(draft, old),
        Some(true) => {}
        None if old.standing.marks.protected => {
            draft.warn(format!("`{}` is tagged `stepback:protect`, so it stays, disabled", old.name));
        }
        None if goal.canary.is_some() => return steps::delete(draft, old),
        None if old.standing.marks.expires_by().is_some_and(|tag| ExpiresBy::read(&tag) == ExpiresBy::Never) => {
            draft.warn(format!("`{}` is tagged `{EXPIRES}: never`, so it stays, disabled", old.name));
        }
        None => keep_or_delete(draft, old, new),
    }
    if let Some(least @ 1..) = old.setting("minvCpus").and_then(|least| least.as_u64()) {
        draft.warn(format!("For as long as `{}` is kept, its {least} minimum vCPUs run and are billed", old.name));
    }
}

/// A kept environment that goes back into service loses its week. It gets the expiry of the one that it relieves,
/// which is a copy of its own first expiry.
pub fn reinstate(draft: &mut Draft<'_>, target: &Environment, relieved: &Environment) {
    let (name, earlier, to) = (&target.name, &target.standing.marks.expires, &relieved.standing.marks.expires);
    let Some(expiry) = earlier.as_ref().filter(|_| earlier != to) else { return };
    if !target.is_namesake_of(relieved) || target.standing.state == Switch::Enabled {
        return draft.warn(format!(
            "`{name}` keeps its tag `{EXPIRES}: {expiry}`. The janitor spares it while a queue uses it"
        ));
    }
    let (state, undo, summary) = match to {
        Some(to) => {
            (State::ResetTargetExpiry, State::UndoResetTargetExpiry, format!("Tag `{name}` with `{EXPIRES}: {to}`"))
        }
        None => {
            (State::ClearTargetExpiry, State::UndoClearTargetExpiry, format!("Take the tag `{EXPIRES}` off `{name}`"))
        }
    };
    let op =
        ExpireEnvironment { environment: name.clone(), checked_by: None, to: to.clone(), earlier: earlier.clone() };
    draft.add(Step::new(state, None, summary, op.clone()).undone_by(
        undo,
        format!("Give `{name}` its expiry back"),
        op,
    ));
}

fn keep_or_delete(draft: &mut Draft<'_>, old: &Environment, new: &EnvironmentName) {
    let (name, earlier) = (&old.name, old.standing.marks.expires.clone());
    if earlier.is_none() && old.tag_count >= MOST_TAGS {
        let message = format!("`{name}` has {MOST_TAGS} tags, so there is no room for `{EXPIRES}`");
        draft.refuse("TooManyTags", message, "Take a tag off, or set `keep_old`");
    }
    let summary = format!("See whether a job has succeeded on `{new}`");
    let check = CheckSuccessor { old_arn: old.arn.clone(), successor: new.clone() };
    let check = draft.add(Step::new(State::CheckSuccessor, None, summary, check));
    draft.plan.outputs["kept"] = json!({ "outputs_of": check });

    let undo = if earlier.is_some() { State::RestoreEnvironmentExpiry } else { State::RemoveEnvironmentExpiry };
    let expire = ExpireEnvironment { environment: name.clone(), checked_by: Some(check.clone()), to: None, earlier };
    let summary = format!("If none has, keep `{name}`, disabled, with the tag `{EXPIRES}` {KEPT_FOR} ahead");
    let step = Step::new(State::ExpireEnvironment, None, summary, expire.clone());
    draft.add(step.undone_by(undo, format!("Take the new expiry off `{name}`"), expire));
    let op = DeleteEnvironment { environment: name.clone(), made_by: None, if_proven_by: Some(check) };
    draft.add(Step::new(State::DeleteEnvironment, None, format!("If one has, delete `{name}`"), op).irreversible());
}
