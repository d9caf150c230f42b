//! Sweeps: one trial for every place at which something can go wrong. The places come from a run in
//! which it did not, and since a run depends only on its seed, each trial reaches its place.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::Duration;

use stepback_model::report::Outcome;
use stepback_sandbox::{Call, Conditions, Fault, Trouble};

use crate::{Aftermath, Observation, Stop, Subject, Trial, check};

const A_MOMENT: Duration = Duration::from_millis(1);

/// How the trials of a sweep ended.
#[derive(Debug, Default)]
pub struct Tally {
    /// Trials by their outcome. `none` is for a change that was never opened.
    pub outcomes: BTreeMap<String, usize>,
    /// Each with the trial that shows it.
    pub failures: Vec<String>,
}

impl Tally {
    /// Runs a trial, which must keep every promise and end in a way that `expected` accepts.
    pub fn run(
        &mut self,
        subject: &Subject,
        trial: &Trial,
        expected: impl Fn(&Observation) -> bool,
    ) -> io::Result<Observation> {
        let seen = trial.run(subject)?;
        let stories = [Some(&seen), seen.resumed.as_deref()];
        let mut failures: Vec<String> = stories
            .into_iter()
            .flatten()
            .flat_map(|story| check(&subject.request.goal, story))
            .map(|broken| broken.to_string())
            .collect();
        failures.extend(seen.idle_faults.iter().map(|fault| format!("the fault {fault} never fired")));
        failures.extend((trial.stop.is_some() && !seen.was_stopped).then(|| "the stop came too late".to_owned()));
        failures.extend(
            seen.resumed
                .iter()
                .filter(|resumed| resumed.outcome() == Some(Outcome::Stuck))
                .map(|_| "resuming left it stuck".to_owned()),
        );
        if !expected(&seen) {
            failures.push(format!(
                "it should not end {:?}",
                seen.report.as_ref().map(|report| (report.outcome, &report.cause, &report.undo_errors))
            ));
        }
        self.failures.extend(failures.into_iter().map(|failure| format!("{trial}: {failure}")));
        *self.outcomes.entry(seen.outcome().map_or("none".to_owned(), |outcome| outcome.to_string())).or_default() += 1;
        Ok(seen)
    }

    /// Each write in turn that `is_swept` is denied, is throttled, and loses its reply.
    pub fn each_write(&mut self, subject: &Subject, base: &Trial, is_swept: fn(&Call) -> bool) -> io::Result<()> {
        let healthy = self.run(subject, base, ends(Outcome::Done))?;
        for (call, nth) in numbered(&healthy).filter(|(call, _)| call.is_write && is_swept(call)) {
            for trouble in [Trouble::Throttle, Trouble::LoseReply] {
                self.run(subject, &base.with(Fault::once(&call.action, trouble, nth)), ends(Outcome::Done))?;
            }
            let is_right = |seen: &Observation| match seen.outcome() {
                Some(Outcome::Stuck) => seen.calls.iter().any(|call| is_irreversible(call, seen)),
                Some(Outcome::RolledBack) => true,
                _ => !is_resource_write(call),
            };
            self.run(subject, &base.with(Fault::once(&call.action, Trouble::Deny, nth)), is_right)?;
        }
        Ok(())
    }

    /// Every function runs twice, on the way there and on the way back.
    pub fn each_step_twice(&mut self, subject: &Subject, base: &Trial) -> io::Result<()> {
        let twice = Trial { repeats_functions: true, ..base.clone() };
        let healthy = self.run(subject, &twice, ends(Outcome::Done))?;
        // Both runs of Verify must fail, and each makes this call first.
        let mut fault = denial_of_verify(&healthy)?;
        fault.calls = *fault.calls.start()..=*fault.calls.start() + 1;
        self.run(subject, &twice.with(fault), ends(Outcome::RolledBack)).map(drop)
    }

    /// The change fails at its last check, and then each write of its undos fails once, in each way.
    pub fn each_undo(&mut self, subject: &Subject, base: &Trial) -> io::Result<()> {
        let failing = base.failing_last(subject)?;
        let rolled_back = self.run(subject, &failing, ends(Outcome::RolledBack))?;
        let undos = numbered(&rolled_back)
            .skip_while(|(call, _)| call.trouble.is_none())
            .filter(|(call, _)| is_resource_write(call));
        for (call, nth) in undos {
            for trouble in [Trouble::Throttle, Trouble::LoseReply, Trouble::Error] {
                self.run(subject, &failing.with(Fault::once(&call.action, trouble, nth)), ends(Outcome::RolledBack))?;
            }
            let is_put_right = |seen: &Observation| seen.resumed.as_deref().is_some_and(ends(Outcome::RolledBack));
            self.run(subject, &failing.with(Fault::once(&call.action, Trouble::Deny, nth)), is_put_right)?;
        }
        Ok(())
    }

    /// The execution is stopped on entering each state, and while each write is on its way. Every
    /// stop is tried with each of `always`, and with the next of `in_turn`.
    pub fn each_stop(
        &mut self,
        subject: &Subject,
        base: &Trial,
        always: &[Aftermath],
        in_turn: &[Aftermath],
    ) -> io::Result<()> {
        let whole = base.run(subject)?;
        // What comes before a fault is the healthy run's to cover.
        let from = whole.calls.iter().find(|call| call.trouble.is_some()).map_or(whole.started_at, |call| call.at);
        // A poll enters the same states again and again, and once is enough.
        let mut entered = BTreeSet::new();
        let entries = whole
            .history
            .iter()
            .filter(|event| {
                event.kind.ends_with("StateEntered")
                    && event.at >= from
                    && entered.insert(event.details["name"].as_str())
            })
            .map(|event| whole.offset(event.at) + A_MOMENT);
        let is_worth_a_stop =
            |call: &&Call| (is_resource_write(call) || call.action == "dynamodb:TransactWriteItems") && call.at >= from;
        let in_flight = whole.calls.iter().filter(is_worth_a_stop).map(|call| whole.offset(call.at) - A_MOMENT);
        let mut in_turn = in_turn.iter().cycle();
        for after in entries.chain(in_flight).collect::<BTreeSet<_>>() {
            for aftermath in always.iter().chain(in_turn.next()).copied() {
                self.run(subject, &Trial { stop: Some(Stop { after, aftermath }), ..base.clone() }, |seen| {
                    seen.outcome() != Some(Outcome::Stuck)
                })?;
            }
        }
        Ok(())
    }

    /// Several things go wrong in one run, each chosen by the seed from what the run would do otherwise.
    pub fn mix(&mut self, subject: &Subject, seed: u64) -> io::Result<()> {
        let mut random = fastrand::Rng::with_seed(seed);
        let lag = subject.request.common.settle().duration().mul_f64(random.f64() * 0.95);
        let conditions = Conditions { seed, lag: Duration::from_secs(lag.as_secs()), ..Conditions::default() };
        let mut trial = Trial { conditions, ..Trial::default() };
        // Each comes later than the one before, and so leaves the way to that one as it was.
        let mut passed = 0;
        let mut troubles = [Trouble::LoseReply, Trouble::Error, Trouble::Throttle, Trouble::LoseReply, Trouble::Deny];
        random.shuffle(&mut troubles);
        for trouble in troubles.into_iter().take(3) {
            let seen = trial.run(subject)?;
            let may_strike = |call: &Call| is_resource_write(call) || (trouble != Trouble::Deny && call.is_write);
            let places: Vec<_> =
                numbered(&seen).enumerate().skip(passed).filter(|(_, (call, _))| may_strike(call)).collect();
            if let Some((index, (call, nth))) = random.choice(&places[..places.len().div_ceil(2)]) {
                (passed, trial) = (index + 1, trial.with(Fault::once(&call.action, trouble, *nth)));
            }
        }
        let seen = trial.run(subject)?;
        let later_calls = seen.calls.iter().skip(passed).map(|call| seen.offset(call.at) - A_MOMENT);
        if let Some(after) = random
            .choice(later_calls)
            .filter(|after| random.bool() && seen.history.last().is_some_and(|end| *after < seen.offset(end.at)))
        {
            trial.stop = random.choice(Aftermath::ALL).map(|aftermath| Stop { after, aftermath });
        }
        self.run(subject, &trial, |seen| {
            seen.outcome() != Some(Outcome::Stuck) || seen.calls.iter().any(|call| is_irreversible(call, seen))
        })
        .map(drop)
    }
}

impl Trial {
    #[must_use]
    pub fn with(&self, fault: Fault) -> Self {
        Self { faults: self.faults.iter().cloned().chain([fault]).collect(), ..self.clone() }
    }

    /// The same trial, failing when all that can be undone has been done.
    pub fn failing_last(&self, subject: &Subject) -> io::Result<Self> {
        Ok(self.with(denial_of_verify(&self.run(subject)?)?))
    }
}

fn denial_of_verify(healthy: &Observation) -> io::Result<Fault> {
    let first = numbered(healthy).find(|(call, _)| call.caller.role.contains("-Verify"));
    first
        .map(|(call, nth)| Fault::once(&call.action, Trouble::Deny, nth))
        .ok_or_else(|| io::Error::other("the change never came to Verify"))
}

pub fn ends(outcome: Outcome) -> impl Fn(&Observation) -> bool {
    move |seen| seen.outcome() == Some(outcome)
}

/// Each call, with its number among those of its action.
fn numbered(seen: &Observation) -> impl Iterator<Item = (&Call, u32)> {
    let mut counts: BTreeMap<&str, u32> = BTreeMap::new();
    seen.calls.iter().map(move |call| (call, *counts.entry(&call.action).and_modify(|count| *count += 1).or_insert(1)))
}

/// A write to the account, rather than to the ledger or the event bus.
pub fn is_resource_write(call: &Call) -> bool {
    call.is_write
        && ["ec2:", "route53:", "batch:", "cloudformation:Execute", "cloudformation:Update"]
            .iter()
            .any(|service| call.action.starts_with(service))
}

fn is_irreversible(call: &Call, seen: &Observation) -> bool {
    let destroys = |change: &crate::Difference| change.deletes() || change.after.as_deref() == Some("deleting");
    call.is_write
        && crate::differences(&call.before, &call.after)
            .iter()
            .any(|change| destroys(change) && seen.before.contains(&change.id))
}
