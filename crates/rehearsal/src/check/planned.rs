//! P9: the saved plan showed every difference that a change has made.

use stepback_model::report::Outcome;
use stepback_model::tags;
use stepback_sandbox::resources::{NatGateway, Resources};

use super::change::Change;
use crate::{AccountDiff, Observation, tags_of};

pub fn check(change: &Change<'_>) -> Vec<String> {
    let is_judged = change.outcome() == Some(Outcome::Done) && !change.is_disturbed() && !change.undoes_unseen_change();
    let unplanned = change.lasting.iter().filter(|own| is_judged && !is_planned(change.seen, own));
    unplanned.map(|own| format!("the plan does not show the {own}")).collect()
}

/// Whether one line names both the resource and the part of it that differs.
fn is_planned(seen: &Observation, difference: &AccountDiff) -> bool {
    let id = difference.id.as_str();
    let mut names = vec![id.rsplit('/').next().unwrap_or(id).to_owned()];
    for all in [&seen.before, &seen.settled] {
        names.extend(difference.parents(all).filter_map(|own| Some(own.rsplit('/').next()?.to_owned())));
    }
    // A gateway takes its address along.
    if difference.aspect == "holder" {
        names.extend(difference.before.clone().filter(|holder| holder.starts_with("nat-")));
    }
    // A deleted endpoint leaves its tables.
    let endpoint = difference.aspect.strip_prefix("endpoint ");
    names.extend(endpoint.filter(|id| !seen.settled.endpoints.contains_key(*id)).map(str::to_owned));
    // What a plan creates has no id yet, so the plan names it by the step that makes it.
    let maker = |id: &str| {
        let origin = seen.undo.as_ref().map_or(&seen.before, |undo| &undo.origin);
        let tags = tags_of(&seen.settled, id).or(tags_of(&seen.before, id));
        tags.filter(|_| !origin.contains(id))?.get(tags::STEP).cloned()
    };
    let makers: Vec<String> = names.iter().filter_map(|name| maker(name)).collect();
    let is_absent =
        |all: &Resources| tags_of(all, id).is_none() || all.nat_gateways.get(id).is_some_and(NatGateway::is_gone);
    let (is_new, is_gone) = (is_absent(&seen.before), is_absent(&seen.settled));
    let part = match difference.aspect.split_once(' ') {
        _ if is_gone || difference.after.as_deref() == Some("local") => None,
        Some(("route" | "endpoint" | "propagation", part)) if part != "table" => Some(part),
        Some(("tag", key)) if !is_new && key != tags::EXPIRES => Some(key),
        _ => None,
    };
    seen.plan.iter().any(|line| {
        let is_about_it = names.iter().chain(&makers).any(|name| line.mentions(name));
        is_about_it && part.is_none_or(|part| line.mentions(part))
    })
}
