//! Sweeps: one trial for every place at which something can go wrong. The places come from a run in
//! which it did not, and since a run depends only on its seed, each trial reaches its place.

use std::collections::BTreeMap;
use std::io;

use stepback_model::report::Outcome;
use stepback_sandbox::{Call, Fault, Trouble};

use crate::examine::examine;
use crate::sites::{self, denial_of_verify};
use crate::{Aftermath, Breach, Difference, Harm, Observation, Stop, Subject, Trial, differences, harms};

/// How the trials of a sweep ended. Its sweeps also expect outcomes, and so need a request that can be carried out.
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
        let (seen, breaches) = examine(subject, trial)?;
        let mut failures: Vec<String> = breaches.iter().map(Breach::to_string).collect();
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
        for (call, nth) in sites::writes(&healthy).filter(|(call, _)| is_swept(call)) {
            for trouble in [Trouble::Throttle, Trouble::LoseReply] {
                self.run(subject, &base.with(Fault::once(&call.action, trouble, nth)), ends(Outcome::Done))?;
            }
            let is_right = |seen: &Observation| match seen.outcome() {
                Some(Outcome::Stuck) => seen.calls.iter().any(|call| is_irreversible(call, seen)),
                Some(Outcome::RolledBack) => true,
                // A call that alters nothing only asks whether a later one will be allowed.
                Some(Outcome::Refused) if call.before == call.after => true,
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
        let mut fault = denial_of_verify(&healthy).ok_or_else(without_verify)?;
        fault.calls = *fault.calls.start()..=*fault.calls.start() + 1;
        // Where Verify comes before the first write, there is nothing to roll back.
        let is_taken_back = |seen: &Observation| {
            ends(if seen.calls.iter().any(is_resource_write) { Outcome::RolledBack } else { Outcome::Refused })(seen)
        };
        self.run(subject, &twice.with(fault), is_taken_back).map(drop)
    }

    /// The change fails at its last check, and then each write of its undos fails once, in each way.
    pub fn each_undo(&mut self, subject: &Subject, base: &Trial) -> io::Result<()> {
        let failing = base.failing_last(subject)?;
        let rolled_back = self.run(subject, &failing, ends(Outcome::RolledBack))?;
        for (call, nth) in sites::undo_writes(&rolled_back) {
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
        let mut in_turn = in_turn.iter().cycle();
        for after in sites::stops(&base.run(subject)?).into_keys() {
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
        self.run(subject, &sites::mix(subject, seed)?, |seen| {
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
        Ok(self.with(denial_of_verify(&self.run(subject)?).ok_or_else(without_verify)?))
    }
}

fn without_verify() -> io::Error {
    io::Error::other("the change never came to Verify")
}

pub fn ends(outcome: Outcome) -> impl Fn(&Observation) -> bool {
    move |seen| seen.outcome() == Some(outcome)
}

/// A write to the account, rather than to the ledger or the event bus.
pub fn is_resource_write(call: &Call) -> bool {
    call.is_write
        && ["ec2:", "route53:", "batch:", "cloudformation:Execute", "cloudformation:Update"]
            .iter()
            .any(|service| call.action.starts_with(service))
}

fn is_irreversible(call: &Call, seen: &Observation) -> bool {
    let destroys = |change: &Difference| change.destroys() && seen.before.contains(&change.id);
    // A record cannot go back to an auto-assigned IP that is gone.
    let strands = |harm: &Harm| matches!(harm, Harm::Stranded { ip, .. } if !seen.before.addresses.values().any(|own| own.ip == *ip));
    call.is_write
        && (differences(&call.before, &call.after).iter().any(destroys)
            || harms(&call.before, &call.after).iter().any(strands))
}
