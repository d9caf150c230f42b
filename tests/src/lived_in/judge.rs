//! Tries the requests of one seed, without and with faults.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};
use stepback_model::error::Kind;
use stepback_model::report::{Outcome, Report};
use stepback_model::request::Request;
use stepback_rehearsal::sweep::is_resource_write;
use stepback_rehearsal::{Aftermath, Observation, Stop, Subject, Trial, Undo, examine, unimplied};
use stepback_sandbox::{Call, Conditions, Fault, Trouble};

use super::account::{LivedIn, generate};
use super::builder::Builder;
use super::features::features;
use super::requests::User;
use super::tally::Tally;

/// A refusal may name only the losses of a transaction's first steps, so it can take a few rounds to learn them all.
const MOST_ROUNDS: usize = 4;

struct Case<'a> {
    seed: u64,
    lived_in: &'a LivedIn,
    request: Value,
    undo: Option<Undo>,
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
    for (request, undo) in [(user.request(), None), second] {
        Case { seed, lived_in: &lived_in, request, undo, tally }.judge(&mut builder, is_verbose);
    }
}

/// The codes of a refusal's reasons, and for a loss its kind.
fn reasons(report: &Report) -> BTreeSet<String> {
    let kind = |loss: &str| format!("Loss ({})", loss.split(':').next().unwrap());
    report.reasons.iter().map(|reason| reason.loss.as_deref().map_or(reason.code.clone(), kind)).collect()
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
        let subject =
            Subject { account: self.lived_in.account.clone(), request: Request::from_value(request).unwrap() };
        let (seen, breaches) = examine(&subject, trial).unwrap();
        breaches.iter().for_each(|breach| self.fail(trial, &breach.to_string()));
        for id in self.lived_in.held_by_other.iter().filter(|id| !seen.settled.addresses.contains_key(*id)) {
            if !request.to_string().contains(id) {
                self.fail(trial, &format!("{id} is gone, which a stuck change of another prefix had made"));
            }
        }
        seen
    }

    fn judge(&mut self, builder: &mut Builder, is_verbose: bool) {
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
        self.tally.count_request(&workflow, report.outcome, reasons(report));
        if report.outcome == Outcome::Invalid {
            return self.fail(&trial, &format!("it is invalid: {:?}", report.reasons));
        }
        // Without faults, any other kind of reason is of stepback's own making.
        let is_about_account =
            |kind| [Kind::Conflict, Kind::NotFound, Kind::QuotaExceeded, Kind::Drifted].contains(&kind);
        if let Some(reason) = report.reasons.iter().find(|reason| !is_about_account(reason.kind)) {
            self.fail(&trial, &format!("it was refused with {}: {reason}", reason.kind));
        }
        self.confirm(report, &trial);
        let faulty = with_faults(builder, &healthy, &trial);
        let seen = self.run(&request, &faulty);
        if is_verbose {
            println!("with {faulty}\n{:#}", json!(seen.report));
        }
        self.tally.count_faulty(seen.outcome());
    }

    /// Runs a request that was refused only for losses again, with those accepted. The checker must then see each of them.
    fn confirm(&mut self, refusal: &Report, trial: &Trial) {
        let losses = |report: &Report| -> Option<BTreeSet<String>> {
            let names = report.reasons.iter().map(|reason| reason.loss.as_deref().map(str::to_owned));
            (report.outcome == Outcome::Refused).then(|| names.collect()).flatten()
        };
        let Some(mut accepted) = losses(refusal) else { return };
        let (mut request, mut trial) = (self.request.clone(), trial.clone());
        for _ in 0..MOST_ROUNDS {
            match (&mut trial.undo, request.get_mut("steps").and_then(Value::as_array_mut)) {
                (Some(undo), _) => undo.accept.clone_from(&accepted),
                (None, Some(steps)) => steps.iter_mut().for_each(|step| step["accept"] = json!(accepted)),
                (None, None) => request["accept"] = json!(accepted),
            }
            let seen = self.run(&request, &trial);
            let report = seen.report.as_ref().unwrap();
            if let Some(more) = losses(report).filter(|more| !more.is_subset(&accepted)) {
                accepted.extend(more);
                continue;
            }
            if report.outcome != Outcome::Done {
                return self
                    .fail(&trial, &format!("with its losses accepted it is {}: {:?}", report.outcome, report.cause));
            }
            let harms = unimplied(&Request::from_value(&request).unwrap().goal, &seen);
            // Clients that an AAAA record keeps on the old server lose nothing, so the account itself must show it.
            let sets = || seen.settled.hosted_zones.values().flat_map(|zone| &zone.records);
            let keeps_clients = |name: &str| {
                sets().any(|set| set.r#type == "AAAA" && format!("ipv6:{}", set.name) == format!("{name}."))
            };
            for name in
                accepted.iter().filter(|name| !harms.iter().any(|harm| harm.confirms(name)) && !keeps_clients(name))
            {
                self.fail(&trial, &format!("it was refused for {name}, and no such loss shows"));
            }
            return self.tally.count_confirmed();
        }
        self.fail(&trial, "each run names more losses");
    }
}

/// The same trial with trouble at a place that the healthy run came to.
fn with_faults(builder: &mut Builder, healthy: &Observation, trial: &Trial) -> Trial {
    let strike = |builder: &mut Builder, is_open: &dyn Fn(&Call) -> bool, troubles: &[Trouble]| {
        let places = (0..healthy.calls.len()).filter(|index| is_open(&healthy.calls[*index]));
        let index = builder.random.choice(places.collect::<Vec<_>>())?;
        let action = &healthy.calls[index].action;
        let nth = healthy.calls[..=index].iter().filter(|call| call.action == *action).count();
        Some(trial.with(Fault::once(action, builder.pick(troubles), nth as u32)))
    };
    let by = |call: &Call, function: &str| call.caller.role.contains(function) && !call.action.starts_with("dynamodb:");
    let passing = [Trouble::LoseReply, Trouble::Error, Trouble::Throttle];
    let faulty = match builder.random.u8(..10) {
        _ if healthy.outcome() != Some(Outcome::Done) => None,
        0..3 => strike(builder, &is_resource_write, &[Trouble::Deny]),
        3..5 => strike(builder, &is_resource_write, &passing),
        5..7 => strike(builder, &|call| by(call, "-Verify"), &[Trouble::Deny]),
        7..9 => builder.random.choice(&healthy.calls).and_then(|call| {
            let (after, end) = (healthy.offset(call.at), healthy.offset(healthy.history.last()?.at));
            let stop = Stop { after, aftermath: builder.pick(&Aftermath::ALL) };
            (after < end).then(|| Trial { stop: Some(stop), ..trial.clone() })
        }),
        _ => None,
    };
    // A read that fails must never pass for an empty answer.
    let is_survey = |call: &Call| !call.is_write && (by(call, "-Inspect") || by(call, "-Survey"));
    faulty
        .or_else(|| strike(builder, &is_survey, &[Trouble::Deny, Trouble::Deny, Trouble::Error]))
        .or_else(|| strike(builder, &|call| call.is_write, &passing))
        .unwrap_or_else(|| Trial { repeats_functions: true, ..trial.clone() })
}
