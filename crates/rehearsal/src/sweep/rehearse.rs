//! The sweep behind `stepback rehearse`.

use std::io;

use stepback_model::report::{Outcome, Report};
use stepback_sandbox::{Call, Conditions, Trouble};

use super::{Case, Sweep, Verdict, checks};
use crate::trial::denial_of_verify;
use crate::{Aftermath, Subject, Trial, is_resource_write};

/// What a rehearsal does to each write, where the call allows it.
pub const TROUBLES: [Trouble; 6] =
    [Trouble::Deny, Trouble::Throttle, Trouble::LoseReply, Trouble::Error, Trouble::Quota, Trouble::FailLater];

/// What a rehearsal has found.
pub struct Rehearsal {
    pub plan: Option<Report>,
    /// The result of the healthy run.
    pub result: Option<Report>,
    /// The healthy run is the first.
    pub verdicts: Vec<Verdict>,
}

/// Only plans the request.
pub fn plan(subject: &Subject, conditions: &Conditions) -> io::Result<Option<Report>> {
    let mut planning = subject.clone();
    planning.request.common.options.plan_only = true;
    Ok(Trial { conditions: conditions.clone(), ..Trial::default() }.run(&planning)?.report)
}

/// Sweeps any request on any account. The seeds of the mixes begin with the seed of `conditions`.
/// `announce` is told how many trials there are.
pub fn rehearse(
    subject: &Subject,
    conditions: Conditions,
    mixes: u32,
    announce: impl FnOnce(usize),
) -> io::Result<Rehearsal> {
    let (plan, first_seed) = (plan(subject, &conditions)?, conditions.seed);
    let (mut sweep, base) = (Sweep::new(subject), Trial { conditions, ..Trial::default() });
    let healthy = sweep.run_now(Case::whole("Healthy", base.clone()))?;
    sweep.cases.push(Case::whole("Every function runs twice", Trial { repeats_functions: true, ..base.clone() }));
    let is_to_account = |call: &Call| is_resource_write(call) || call.action.starts_with("cloudformation:");
    sweep.add_writes(&base, &healthy, is_to_account, &TROUBLES);
    sweep.cases.extend(checks::cases(&base, &healthy));
    if let Some(fault) = denial_of_verify(&healthy).ok().filter(|_| healthy.outcome() == Some(Outcome::Done)) {
        sweep.add_undos(&base.with(fault), &TROUBLES)?;
    }
    sweep.add_stops(&base, &healthy, &[Aftermath::Event]);
    sweep.mixes((0..mixes).map(|number| first_seed.wrapping_add(number.into())));

    announce(sweep.verdicts.len() + sweep.cases.len() + sweep.seeds.len());
    Ok(Rehearsal { plan, result: healthy.report, verdicts: sweep.finish()? })
}
