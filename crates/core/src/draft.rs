//! A plan in the making, with the checks that all planners share.

use std::fmt::Display;

use serde_json::json;
use stepback_model::error::{Error, Kind};
use stepback_model::ids::StepKey;
use stepback_model::plan::{Plan, Step};
use stepback_model::quota::{Need, Quota, Reservation, Usage};
use stepback_model::report::Engine;
use stepback_model::request::Common;
use stepback_model::tags::{self, Manager, Marks};
use stepback_model::time::Timestamp;
use stepback_model::vocabulary::Vocabulary;

use crate::machine::Machine;
use crate::stage::NewStep;

/// The jobs travel in one Step Functions variable, which holds 256 KiB.
const LONGEST_JOBS_BYTES: usize = 200_000;
const MOST_NAMED: usize = 20;

/// Sorts whatever becomes steps. AWS promises no order, and a plan's digest must not depend on it.
pub fn in_order<'a, T, K: Ord>(items: &'a [T], key: impl Fn(&'a T) -> K) -> std::vec::IntoIter<&'a T> {
    let mut items: Vec<&T> = items.iter().collect();
    items.sort_by_key(|item| key(*item));
    items.into_iter()
}

/// Where and when a plan is made.
#[derive(Clone, Copy)]
pub struct PlanContext<'a> {
    pub account: &'a str,
    pub region: &'a str,
    pub now: Timestamp,
    pub engine: Engine,
}

/// What a planner works on. It adds steps, and every reason that it finds to refuse the request.
pub struct Draft<'a, Facts = ()> {
    /// What has been read of the account.
    pub facts: &'a Facts,
    /// The request's common fields.
    pub common: &'a Common,
    pub context: PlanContext<'a>,
    pub plan: Plan,
    reasons: Vec<Error>,
    needs: Vec<(Quota, u32)>,
    /// What the plan alters although another tool manages it, with that tool.
    managed: Vec<(String, Manager)>,
    last_step: Option<Step>,
}

impl<'a, Facts> Draft<'a, Facts> {
    pub fn new(common: &'a Common, facts: &'a Facts, context: PlanContext<'a>) -> Self {
        let plan = Plan { outputs: json!({}), ..Plan::default() };
        let (reasons, needs, managed) = Default::default();
        Self { facts, common, context, plan, reasons, needs, managed, last_step: None }
    }

    pub(crate) fn without_facts(self) -> Draft<'a> {
        let Self { common, context, plan, reasons, needs, managed, last_step, .. } = self;
        Draft { facts: &(), common, context, plan, reasons, needs, managed, last_step }
    }

    pub fn add(&mut self, step: NewStep) -> StepKey {
        let key = step.key().clone();
        self.plan.steps.push(step.0);
        key
    }

    /// Sets a step that comes after all others. It is irreversible if any of those is.
    pub fn end_with(&mut self, step: NewStep) {
        self.last_step = Some(step.0);
    }

    /// Refuses the request, because the account contradicts it. `hint` says what to do next.
    pub fn refuse(&mut self, code: &str, message: impl AsRef<str>, hint: impl Into<String>) {
        self.refuse_with(Error::conflict(code, message).hint(hint));
    }

    /// Refuses the request, because `what` does not exist.
    pub fn missing(&mut self, code: &str, what: impl Display) {
        self.refuse_with(Error::new(Kind::NotFound, code, format!("{what} does not exist")));
    }

    /// Refuses the request. If `reason` is a loss that the request accepts, it becomes a warning.
    pub fn refuse_with(&mut self, reason: Error) {
        if let Some(warning) = reason.accepted(&self.common.accept) {
            self.warn(warning);
        } else if !self.reasons.contains(&reason) {
            self.reasons.push(reason);
        }
    }

    pub fn refuse_with_all(&mut self, reasons: impl IntoIterator<Item = Error>) {
        reasons.into_iter().for_each(|reason| self.refuse_with(reason));
    }

    /// Declares that the plan takes away something that the request does not name. Unless the request accepts
    /// the loss by its `name`, that refuses it.
    pub fn loses(&mut self, name: impl AsRef<str>, what: impl AsRef<str>, workaround: impl Into<String>) {
        self.refuse_with(Error::loss(name, what, workaround));
    }

    pub fn is_refused(&self) -> bool {
        !self.reasons.is_empty()
    }

    pub fn warn(&mut self, warning: String) {
        if !self.plan.warnings.contains(&warning) {
            self.plan.warnings.push(warning);
        }
    }

    /// Declares that the result relies on a resource. The change that made it cannot be undone while this one stands.
    pub fn uses(&mut self, id: impl Display) {
        self.plan.uses.insert(id.to_string());
    }

    /// Declares that the plan uses up one more of a quota.
    pub fn need(&mut self, quota: impl Into<Quota>) {
        let quota = quota.into();
        match self.needs.iter_mut().find(|(known, _)| *known == quota) {
            Some((_, count)) => *count += 1,
            None => self.needs.push((quota, 1)),
        }
    }

    /// Declares that the plan moves or repoints something that exists.
    pub fn alters(&mut self, id: impl Display, marks: &Marks) {
        self.uses(&id);
        self.check_unmanaged(format_args!("`{id}`"), marks.managed_by.as_ref());
        if !marks.made_by_stepback() {
            self.alters_foreign(id);
        }
    }

    /// Declares that the plan alters something that stepback did not create. The plan marks its step.
    pub fn alters_foreign(&mut self, id: impl Display) {
        self.plan.not_created_by_stepback.insert(id.to_string());
    }

    /// Declares that the plan deletes something that exists.
    pub fn deletes(&mut self, id: impl Display, marks: &Marks) {
        self.alters(&id, marks);
        self.check_unprotected(id, marks);
    }

    /// Refuses to alter what another tool manages, unless the request has `allow_managed`. Then it warns.
    pub fn check_unmanaged(&mut self, what: impl Display, manager: Option<&Manager>) {
        let Some(manager) = manager else { return };
        if self.common.allow_managed {
            let managed = (what.to_string(), manager.clone());
            if !self.managed.contains(&managed) {
                self.managed.push(managed);
            }
        } else {
            self.refuse(
                "Managed",
                format!("{what} is managed by {manager}, whose next run would fight this change"),
                "Make the change there, or set `allow_managed: true`",
            );
        }
    }

    /// Refuses to delete what is tagged `stepback:protect`.
    pub fn check_unprotected(&mut self, id: impl Display, marks: &Marks) {
        self.refuse_with_all(marks.check_unprotected(id).err());
    }

    /// Compares what the plan needs of each quota with what is in use or reserved.
    fn check_quotas(&mut self, usages: &[Usage], reservations: &[Reservation], words: &impl Vocabulary) {
        for (quota, count) in std::mem::take(&mut self.needs) {
            let usage = usages.iter().find(|usage| usage.quota == quota).cloned().unwrap_or(Usage::unread(quota));
            let need = Need::new(&usage, reservations, count);
            if need.limit.is_none() {
                let counted = words.describe_quota(&need.quota);
                self.warn(format!("The quota for {counted} could not be read; if it is full, the change rolls back"));
            } else if need.is_short() {
                let message = format!("The quota is too small for {}", words.describe_need(&need));
                self.refuse_with(match words.quota_terms(&need.quota) {
                    Some(terms) => Error::new(Kind::QuotaExceeded, terms.error_code, message).hint(need.remedy(
                        &terms,
                        usage.way_to_free.as_deref(),
                        self.context.region,
                    )),
                    None => Error::new(Kind::QuotaExceeded, "QuotaExceeded", message),
                });
            }
            self.plan.quotas.push(need);
        }
    }

    fn warn_of_side_effects(&mut self) {
        if !self.needs.is_empty() && self.common.tags.contains_key(tags::PROTECT) {
            self.warn(
                "What this change creates is tagged `stepback:protect`, so a rollback would leave it and end `stuck`"
                    .into(),
            );
        }
        let managed = std::mem::take(&mut self.managed);
        for (what, manager) in managed.iter().take(MOST_NAMED) {
            self.warn(format!("{what} is managed by {manager}, whose next run may put the old values back"));
        }
        if let more @ 1.. = managed.len().saturating_sub(MOST_NAMED) {
            self.warn(format!("Other tools manage {more} more of the resources that this change alters"));
        }
    }

    /// The plan that `machine` is to run, or every reason to refuse the request.
    pub fn finish(
        mut self,
        machine: &Machine,
        usages: &[Usage],
        reservations: &[Reservation],
        words: &impl Vocabulary,
    ) -> Result<Plan, Vec<Error>> {
        self.warn_of_side_effects();
        self.check_quotas(usages, reservations, words);
        if let Some(step) = self.last_step.take() {
            let irreversible = self.plan.steps.iter().any(|step| step.irreversible);
            self.plan.steps.push(Step { irreversible, ..step });
        }
        if json!(machine.jobs(&self.plan)).to_string().len() > LONGEST_JOBS_BYTES {
            let message = format!("The plan has {} steps, more than one execution can carry", self.plan.steps.len());
            self.refuse("PlanTooLarge", message, "Split the request");
        }
        if let Some(key) = machine.dead_task(&self.plan).filter(|_| !self.is_refused()) {
            let error = Error::new(Kind::Failed, "InvalidPlan", format!("The state machine would never run `{key}`"));
            return Err(vec![
                error.hint("This is a bug in the workflow. Check the step's item, and the stage of its undo"),
            ]);
        }
        if self.reasons.is_empty() { Ok(self.plan) } else { Err(self.reasons) }
    }
}
