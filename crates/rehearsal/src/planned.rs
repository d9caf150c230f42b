//! Whether the plan told of every difference that a change has made.

use serde_json::json;
use stepback_ledger::Ledger;
use stepback_model::error::Result;
use stepback_model::ids::ChangeId;
use stepback_model::plan::Task;
use stepback_model::request::Workflow;
use stepback_model::tags;
use stepback_sandbox::resources::{NatGateway, Resources};

use crate::inventory::{Difference, tags_of};
use crate::{Observation, network, stack};

/// One step of a plan, or one entry in its list of differences.
#[derive(Clone, Debug)]
pub struct Line {
    pub key: String,
    pub text: String,
}

impl Line {
    fn of(task: &Task) -> Self {
        Self { key: task.key.to_string(), text: json!(task).to_string() }
    }

    /// As a whole word, so that `etl` is not found in `etl-jobs`.
    fn mentions(&self, word: &str) -> bool {
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '-';
        self.text.match_indices(word).any(|(at, _)| {
            !self.text[..at].ends_with(is_in_word) && !self.text[at + word.len()..].starts_with(is_in_word)
        })
    }
}

/// The saved plans of a change and of those that it started. An undo's plan is the undos of its subject's.
pub(crate) async fn read(ledger: &Ledger, id: &ChangeId) -> Result<Vec<Line>> {
    let heads = ledger.heads().await?;
    let Some(own) = heads.iter().find(|head| head.id == *id) else { return Ok(Vec::new()) };
    let family = heads.iter().filter(|head| {
        let is_deletion = own.workflow == Workflow::Janitor && head.started_at >= own.started_at;
        (head.id == *id || is_deletion || head.within.as_ref() == Some(own.subject())) && head.planned_at.is_some()
    });
    let mut lines = Vec::new();
    for head in family.filter(|head| head.workflow != Workflow::Janitor) {
        let plan = ledger.plan(head.subject()).await?;
        match own.undoes {
            Some(_) => lines.extend(plan.steps.iter().flat_map(|step| &step.undo).map(Line::of)),
            None => lines.extend(plan.steps.iter().map(|step| Line::of(&step.task))),
        }
        lines.extend(plan.differences.iter().map(|own| Line { key: String::new(), text: json!(own).to_string() }));
    }
    // A wait names what it watches, and alters nothing.
    lines.retain(|line| !line.key.starts_with("Await"));
    Ok(lines)
}

/// Whether one line names both the resource and the part of it that differs.
pub fn is_planned(seen: &Observation, difference: &Difference) -> bool {
    let id = difference.id.as_str();
    let mut names = vec![id.rsplit('/').next().unwrap_or(id).to_owned()];
    for all in [&seen.before, &seen.settled] {
        names.extend(network::bearer(all, difference).map(str::to_owned));
        names.extend(stack::bearer(all, difference).and_then(|own| Some(own.rsplit('/').next()?.to_owned())));
    }
    // A gateway takes its address along.
    if difference.aspect == "holder" {
        names.extend(difference.before.clone().filter(|holder| holder.starts_with("nat-")));
    }
    // A deleted endpoint leaves its tables.
    let endpoint = difference.aspect.strip_prefix("endpoint ");
    names.extend(endpoint.filter(|id| !seen.settled.endpoints.contains_key(*id)).map(str::to_owned));
    // What a plan creates has no id yet, and goes by the step that makes it.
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
