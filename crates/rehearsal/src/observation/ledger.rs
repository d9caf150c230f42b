//! Reads the ledger: the plans that were saved, and what has been left behind.

use serde_json::json;
use stepback_ledger::{Header, Ledger, Phase};
use stepback_local::{Runner, Simulation};
use stepback_model::error::Result;
use stepback_model::place::DEFAULT_PREFIX;
use stepback_model::plan::Task;

use crate::Distribution;

/// The ledger of the default installation in a sandbox.
pub fn ledger_of(simulation: &Simulation) -> Ledger {
    Ledger::new(&simulation.sdk_config(), DEFAULT_PREFIX)
}

/// One step of a plan, or one entry in its list of differences.
#[derive(Clone, Debug)]
pub struct PlanLine {
    pub key: String,
    pub text: String,
}

impl PlanLine {
    fn of(task: &Task) -> Self {
        Self { key: task.key.to_string(), text: json!(task).to_string() }
    }

    /// Looks for a whole word, so that `etl` is not found in `etl-jobs`.
    pub(crate) fn mentions(&self, word: &str) -> bool {
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '-';
        self.text.match_indices(word).any(|(at, _)| {
            !self.text[..at].ends_with(is_in_word) && !self.text[at + word.len()..].starts_with(is_in_word)
        })
    }
}

/// The saved plans of a change and of the changes that it started. An undo's plan is the undos of the earlier plan.
pub async fn plan_lines(
    distribution: &Distribution,
    ledger: &Ledger,
    own: &Header,
    headers: &[Header],
) -> Result<Vec<PlanLine>> {
    let starts_changes = |header: &Header| distribution.allowances(&header.workflow).starts_changes;
    let family = headers.iter().filter(|header| {
        let is_started_by_it = starts_changes(own) && header.started_at >= own.started_at;
        header.id == own.id || is_started_by_it || header.within.as_ref() == Some(own.subject())
    });
    let mut lines = Vec::new();
    for header in family.filter(|header| header.planned_at.is_some() && !starts_changes(header)) {
        let plan = ledger.plan(header.subject()).await?;
        match own.undoes {
            Some(_) => lines.extend(plan.steps.iter().flat_map(|step| &step.undo).map(PlanLine::of)),
            None => lines.extend(plan.steps.iter().map(|step| PlanLine::of(&step.task))),
        }
        lines.extend(plan.differences.iter().map(|own| PlanLine { key: String::new(), text: json!(own).to_string() }));
    }
    // A wait names what it watches, and alters nothing.
    lines.retain(|line| !line.key.starts_with("Await"));
    Ok(lines)
}

/// P7: each change that has not ended, and each lock or quota that is held by a change with no right to it.
pub async fn loose_ends(ledger: &Ledger, headers: &[Header], runner: &Runner) -> Result<Vec<String>> {
    let header_of = |id: &str| headers.iter().find(|header| header.id.as_str() == id);
    // An account may come with a change that was running when the account was saved.
    let is_ours = |header: &&Header| runner.run(&header.owner).is_some();
    let may_hold = |id: &str| {
        let whole =
            header_of(id).and_then(|header| header.within.as_ref().map_or(Some(header), |id| header_of(id.as_str())));
        let is_open = |header: &Header| header.phase == Phase::Stuck || (header.is_active() && !is_ours(&header));
        header_of(id).is_some_and(is_open) && whole.is_some_and(is_open)
    };
    let active = headers.iter().filter(is_ours).filter(|header| header.is_active());
    let mut found: Vec<String> = active.map(|header| format!("`{}` is still {}", header.id, header.status())).collect();

    let locks = ledger.locks(&headers.iter().flat_map(|header| header.locks.clone()).collect()).await?;
    let holders = locks.values().filter_map(|lock| Some(lock.holder.as_ref()?.to_string()));
    found.extend(holders.filter(|id| !may_hold(id)).map(|id| format!("`{id}` still holds a lock")));
    for header in headers.iter().filter(|header| header.phase == Phase::Stuck) {
        let lost = header.locks.iter().filter(|key| locks.get(*key).is_none_or(|lock| lock.holder.is_none()));
        found.extend(lost.map(|key| format!("`{}` is stuck, and does not hold {key}", header.id)));
    }
    let reservers = ledger.reservations().await?.value.into_iter().map(|reservation| reservation.change);
    found.extend(reservers.filter(|id| !may_hold(id)).map(|id| format!("`{id}` still has quota reserved")));
    Ok(found)
}
