//! Tries the requests of one seed, without and with faults.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};
use stepback_model::report::{Outcome, Report};
use stepback_rehearsal::{
    Observation, Trial, UndoneChange, examine, groundless_reasons, unconfirmed_losses, with_random_trouble,
};
use stepback_sandbox::Conditions;

use super::account::{LivedIn, generate};
use super::builder::Builder;
use super::features::features;
use super::requests::User;
use super::rollouts::{account_for, is_rollout};
use super::safeguards::{self, TRIPS};
use super::search::is_wanted;
use super::tally::{TOTALS, Tally, WITH_FAULTS, WITHOUT_FAULTS};
use crate::subjects::subject_on;

/// Of a step that is planned at its turn, only the cause is read here. So it can take a round for each of its losses.
const MOST_ROUNDS: usize = 16;

struct Case<'a> {
    seed: u64,
    lived_in: &'a LivedIn,
    request: Value,
    undo: Option<UndoneChange>,
    tally: &'a mut Tally,
}

pub fn play(seed: u64, tally: &mut Tally, is_verbose: bool) {
    let mut builder = Builder::new(seed);
    let lived_in = generate(&mut builder);
    tally.count_account(&features(&lived_in.account));
    if is_verbose {
        println!("{:#}", json!(lived_in.account.resources));
    }
    let mut user = User::new(builder.random.fork(), &lived_in.account.resources);
    let latest = lived_in.latest.clone().filter(|_| builder.chance(45));
    let second = latest.map_or_else(|| (user.request(), None), |(request, undo)| (request, Some(undo)));
    let cases = [(user.request(), None), second];
    if !cases.iter().any(|(request, _)| is_wanted(&request.to_string())) {
        return;
    }
    for (request, undo) in cases {
        Case { seed, lived_in: &lived_in, request, undo, tally }.try_out(&mut builder, is_verbose);
    }
}

impl Case<'_> {
    fn workflow(&self) -> &str {
        if self.undo.is_some() { "undo" } else { self.request["workflow"].as_str().unwrap() }
    }

    fn fail(&mut self, trial: &Trial, what: &str) {
        let verb = if self.undo.is_some() { "undo of " } else { "" };
        let (workflow, details) = (self.workflow().to_owned(), format!("{verb}{} with {trial}", self.request));
        self.tally.fail(self.seed, &format!("{workflow}: {what}"), &details);
    }

    fn run(&mut self, request: &Value, trial: &Trial) -> Observation {
        let subject = subject_on(account_for(request, &self.lived_in.account), request);
        let (seen, breaches) = examine(&subject, trial).unwrap();
        breaches.iter().for_each(|breach| self.fail(trial, &breach.to_string()));
        if let Some(mistake) = seen.report.as_ref().and_then(|report| safeguards::mistake(request, report)) {
            self.fail(trial, &mistake);
        }
        for id in self.lived_in.held_by_other.iter().filter(|id| !seen.settled.addresses.contains_key(*id)) {
            if !request.to_string().contains(id) {
                self.fail(trial, &format!("{id} is gone, which a stuck change of another prefix had made"));
            }
        }
        seen
    }

    fn try_out(&mut self, builder: &mut Builder, is_verbose: bool) {
        let conditions =
            Conditions { seed: self.seed, lag: Duration::from_secs(builder.pick(&[0, 5, 20])), page_size: 20 };
        let (request, trial) =
            (self.request.clone(), Trial { conditions, undo: self.undo.clone(), ..Trial::default() });
        let healthy = self.run(&request, &trial);
        let report = healthy.report.as_ref().unwrap();
        if is_verbose {
            println!("{} {request}\n{:#}", self.workflow(), json!(report));
        }
        let workflow = self.workflow().to_owned();
        let rows = [vec![workflow.as_str()], safeguards::of(&request)].concat();
        self.tally.count_change(WITHOUT_FAULTS, rows.clone(), report);
        if report.outcome == Outcome::Invalid {
            return self.fail(&trial, &format!("it is invalid: {:?}", report.reasons));
        }
        if let Some(reason) = groundless_reasons(report).find(|own| TRIPS.iter().all(|(code, _)| own.code != *code)) {
            self.fail(&trial, &format!("it was refused with {}: {reason}", reason.kind));
        }
        self.confirm(report, &trial);
        let faulty = with_random_trouble(&trial, &healthy, &mut builder.random);
        let seen = self.run(&request, &faulty);
        if is_verbose {
            println!("with {faulty}\n{:#}", json!(seen.report));
        }
        if let Some(report) = &seen.report {
            self.tally.count_change(WITH_FAULTS, rows, report);
        }
    }

    /// Runs a request that was refused only for losses again, with those accepted. The checker must then see each of them.
    fn confirm(&mut self, refusal: &Report, trial: &Trial) {
        let losses = |report: &Report| -> Option<BTreeSet<String>> {
            let names = report.reasons.iter().map(|reason| reason.loss.as_deref().map(str::to_owned));
            (report.outcome == Outcome::Refused).then(|| names.collect()).flatten()
        };
        // A rollout's losses are its members', and are confirmed where its request is drawn alone.
        let Some(mut accepted) = losses(refusal).filter(|_| !is_rollout(&self.request)) else { return };
        let (mut request, mut trial) = (safeguards::without(self.request.clone()), trial.clone());
        for _ in 0..MOST_ROUNDS {
            let is_transaction = request["workflow"] == "transaction";
            let steps = request.get_mut("steps").and_then(Value::as_array_mut).filter(|_| is_transaction);
            match (&mut trial.undo, steps) {
                (Some(undo), _) => undo.accept.clone_from(&accepted),
                (None, Some(steps)) => steps.iter_mut().for_each(|step| step["accept"] = json!(accepted)),
                (None, None) => request["accept"] = json!(accepted),
            }
            let seen = self.run(&request, &trial);
            let report = seen.report.as_ref().unwrap();
            // A step that is planned only at its turn names its losses then, and the earlier steps are rolled back.
            let late = report.cause.as_ref().filter(|own| is_transaction && own.step.ends_with("/Plan"));
            let late = late.and_then(|own| Some([own.error.loss.as_deref()?.to_owned()].into()));
            if let Some(more) = losses(report).or(late).filter(|more| !more.is_subset(&accepted)) {
                accepted.extend(more);
                continue;
            }
            let steps = request["steps"].as_array().into_iter().flatten();
            let workflows = steps.filter_map(|step| step["workflow"].as_str().map(Into::into));
            let allowances =
                workflows.chain([seen.request.workflow.clone()]).map(|own| seen.distribution.allowances(&own));
            let unforeseeable = Vec::from_iter(allowances.flat_map(|own| own.unforeseeable_errors).copied());
            // An undo has no rollback of its own.
            let failed = if trial.undo.is_some() { Outcome::Stuck } else { Outcome::RolledBack };
            let is_unforeseeable =
                report.cause.as_ref().is_some_and(|own| unforeseeable.contains(&own.error.code.as_str()));
            let lacks_capacity = report.outcome == Outcome::Refused
                && report.cause.as_ref().is_some_and(|own| own.step == "ReserveForUndo");
            if lacks_capacity || (is_unforeseeable && report.outcome == failed) {
                return;
            }
            if report.outcome != Outcome::Done {
                return self
                    .fail(&trial, &format!("with its losses accepted it is {}: {:?}", report.outcome, report.cause));
            }
            for name in unconfirmed_losses(&seen, &accepted) {
                self.fail(&trial, &format!("it was refused for {name}, and no such loss shows"));
            }
            return self.tally.count(TOTALS, "refusals for losses alone", "confirmed");
        }
        self.fail(&trial, "each run names more losses");
    }
}

/// Tries one request, or the undo of a change that it has made.
pub fn try_request(
    seed: u64,
    lived_in: &LivedIn,
    (request, undo): (Value, Option<UndoneChange>),
    builder: &mut Builder,
    tally: &mut Tally,
) {
    Case { seed, lived_in, request, undo, tally }.try_out(builder, false);
}
