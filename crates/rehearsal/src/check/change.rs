//! What several checks need to know of a change, worked out once.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use stepback_local::Run;
use stepback_model::checks::CHECK_FAILED;
use stepback_model::effect::{Effect, UNKNOWN_ID};
use stepback_model::error::Cause;
use stepback_model::report::{Outcome, Report};
use stepback_model::request::Common;
use stepback_model::tags;
use stepback_sandbox::Call;
use stepback_sandbox::resources::Resources;

use crate::tagged::with_ids;
use crate::{AccountDiff, Allowances, Done, Evidence, InnerStep, Observation, differences, report_of, writes};

pub struct Change<'a> {
    pub seen: &'a Observation,
    /// For a change that starts others, it also lists the effects of those.
    pub report: Option<Cow<'a, Report>>,
    /// The request, followed by each of its steps that the outputs fill in.
    pub parts: Vec<(Box<dyn Done>, Common)>,
    pub has_unfilled_step: bool,
    /// The allowances of its workflow, followed by those of each step's workflow.
    pub allowances: Vec<Allowances>,
    pub accepted: BTreeSet<String>,
    /// The calls that altered the account, each with what it altered.
    pub writes: Vec<(&'a Call, Vec<AccountDiff>)>,
    /// The differences that this change has made, and that are still there in the end.
    pub lasting: Vec<AccountDiff>,
}

impl<'a> Change<'a> {
    pub fn new(seen: &'a Observation) -> Self {
        let Observation { distribution, request, .. } = seen;
        let at_start = seen.undo.as_ref().map_or(&seen.before, |undo| &undo.origin);
        let request = &with_ids(request, at_start, distribution.workflows());
        let whole = distribution.done(request);
        let steps = whole.steps(request, seen.report.as_ref(), distribution.workflows()).unwrap_or_default();
        let workflows = [&request.workflow].into_iter().chain(steps.iter().map(|step| &step.workflow));
        let allowances: Vec<_> = workflows.map(|workflow| distribution.allowances(workflow)).collect();
        let mut parts = vec![(whole, request.common.clone())];
        let filled = steps.iter().filter_map(|InnerStep { request, .. }| request.as_ref());
        // Tags that use an earlier step's output may mean what that step has made.
        let filled = filled.map(|step| with_ids(step, &seen.at_end, distribution.workflows()));
        parts.extend(filled.map(|step| (distribution.done(&step), step.common.clone())));

        let mut report = seen.report.as_ref().map(Cow::Borrowed);
        if let Some(report) = report.as_mut().filter(|_| allowances[0].starts_changes) {
            let results = seen.later_histories.iter().filter_map(|(_, history)| Run::result_in(history.last()?));
            for own in results.filter_map(report_of) {
                report.to_mut().list_effects([own.changed, own.deleted, own.left].concat());
            }
        }
        let accepted = match &seen.undo {
            Some(undo) => undo.accept.clone(),
            None => parts.iter().flat_map(|(_, common)| common.accept.clone()).collect(),
        };
        let (has_unfilled_step, writes) = (parts.len() < allowances.len(), writes(&seen.calls).collect());
        let change = Self { seen, report, parts, has_unfilled_step, allowances, accepted, writes, lasting: Vec::new() };
        Self { lasting: change.own_differences(&seen.settled), ..change }
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.seen.outcome()
    }

    pub fn is_shared(&self) -> bool {
        self.seen.shared.is_some()
    }

    /// Whether it shared the account with an outside write, whose effects cannot then be told from its own.
    pub fn is_disturbed(&self) -> bool {
        self.is_shared() && self.seen.outside_write_at.is_some()
    }

    /// Whether it undoes a change of which the observation has no record.
    pub fn undoes_unseen_change(&self) -> bool {
        self.seen.undo.is_none() && self.report.as_ref().is_some_and(|report| report.undoes.is_some())
    }

    /// A transaction plans some steps only after earlier ones have run, and does not wait for the locks of those. The
    /// undo of a step or a target is planned that late too.
    pub fn is_from_late_planning(&self, cause: &Cause) -> bool {
        let is_of_undo = self.seen.has_refused_undo() && self.seen.report.iter().any(|own| own.undoes.is_some());
        is_of_undo || cause.step.ends_with("/Plan") || (self.is_shared() && cause.step.ends_with("/Lock"))
    }

    /// When it failed, if no read before the change could have foreseen the cause. None can tell how `verify` or a later
    /// step's `require` will end, whether an alarm will fire, or how long AWS will take.
    pub fn failed_unforeseeably_at(&self, cause: &Cause) -> Option<Timestamp> {
        let (report, code) = (self.report.as_deref()?, cause.error.code.as_str());
        let deadline = self.seen.request.common.timeout.map(|timeout| timeout.after(report.started_at));
        let timed_out_at = deadline.filter(|at| code == "Timeout" && *at <= report.ended_at);
        let is_late_check = cause.step.ends_with("AwaitChecks") || cause.step.ends_with("/AwaitRequirements");
        // A step has no `timeout` of its own. Whether its transaction's has passed is judged with the transaction.
        let is_unforeseeable = code == "AlarmFired"
            || (code == "Timeout" && report.within.is_some())
            || (code == CHECK_FAILED && is_late_check)
            || self.allowances.iter().any(|own| own.unforeseeable_errors.contains(&code));
        let recorded = self.seen.calls.iter().find(|call| call.caller.role.ends_with("-RecordFailure"));
        timed_out_at.or(is_unforeseeable.then_some(recorded.map_or(report.ended_at, |call| call.at)))
    }

    pub fn may_reject_jobs(&self) -> bool {
        self.allowances.iter().any(|own| own.rejects_jobs)
    }

    /// Whether the request or any of its steps says so.
    pub fn any_part(&self, says: impl Fn(&dyn Done) -> bool) -> bool {
        self.parts.iter().any(|(part, _)| says(&**part))
    }

    /// Gives `None` if the change was never opened.
    pub fn evidence<'e>(&'e self, after: &'e Resources) -> Option<Evidence<'e>> {
        let (report, seen) = (self.report.as_deref()?, self.seen);
        Some(Evidence {
            before: &seen.before,
            after,
            report,
            accepted: &self.accepted,
            calls: &seen.calls,
            is_shared: self.is_shared(),
        })
    }

    /// Every difference that one of its calls made, in order.
    pub fn written(&self) -> impl Iterator<Item = &AccountDiff> {
        self.writes.iter().flat_map(|(_, made)| made)
    }

    /// Whether one of its calls created this resource.
    pub fn has_created(&self, id: &str) -> bool {
        self.written().any(|write| write.creates() && write.id == id)
    }

    /// How `after` differs from the account before the change, apart from what others have done.
    pub fn own_differences(&self, after: &Resources) -> Vec<AccountDiff> {
        let Some(shared) = &self.seen.shared else {
            let is_outside = |own: &AccountDiff| self.seen.outside.iter().any(|other| other.has_same_result(own));
            return differences(&self.seen.before, after).into_iter().filter(|own| !is_outside(own)).collect();
        };
        // In Batch a name is the id, so a later change may have created another resource with the same id.
        let is_namesake = |id: &str| {
            let is_mark = |tag: &&AccountDiff| tag.id == id && tag.aspect.strip_prefix("tag ") == Some(tags::CHANGE);
            let marks = self.written().find(is_mark).zip(shared.lasting.iter().find(is_mark));
            marks.is_some_and(|(own, now)| own.after.is_some() && now.after.is_some() && own.after != now.after)
        };
        let created =
            shared.lasting.iter().filter(|new| new.creates() && self.has_created(&new.id) && !is_namesake(&new.id));
        let is_lasting = |own: &AccountDiff| shared.lasting.iter().any(|now| now.has_same_result(own));
        let altered = self.net_writes().filter(|own| !self.has_created(&own.id) && is_lasting(own));
        created.cloned().chain(altered).collect()
    }

    /// For each value that it wrote, the difference from what it first found to what it last wrote.
    fn net_writes(&self) -> impl Iterator<Item = AccountDiff> {
        let mut net: BTreeMap<_, AccountDiff> = BTreeMap::new();
        for write in self.written() {
            net.entry((&write.id, &write.aspect)).or_insert_with(|| write.clone()).after.clone_from(&write.after);
        }
        net.into_values().filter(|net| net.before != net.after)
    }

    /// Whether the effects name the resource that differs, or one that brings the difference about by coming or going.
    pub fn is_listed(&self, difference: &AccountDiff, effects: &[&[Effect]]) -> bool {
        let parent = difference.parents(&self.seen.before).chain(difference.parents(&self.seen.settled)).next();
        effects.iter().copied().flatten().any(|effect| {
            let id = effect.property.id.as_str();
            let follows_gateway = difference.aspect == "holder"
                && [&difference.before, &difference.after].iter().any(|holder| holder.as_deref() == Some(id));
            id == difference.id
                || parent.as_deref() == Some(id)
                || follows_gateway
                || difference.aspect.strip_prefix("endpoint ") == Some(id)
                || (id == UNKNOWN_ID && difference.before.is_none())
        })
    }
}
