//! Every workflow under every fault at every place. `--nocapture` shows how the trials ended.

use std::io;

use stepback_rehearsal::Aftermath::*;
use stepback_rehearsal::sweep::{Tally, is_resource_write};
use stepback_rehearsal::{Aftermath, Subject, Trial};

use crate::stage::lagging;
use crate::subjects;

const LAGS: [u64; 3] = [0, 5, 20];

/// For one request of each workflow. The other aftermaths take turns.
const AT_EVERY_STOP: &[Aftermath] = &[EventLost, RedriveAfterRecovery];

/// A few, unless `STEPBACK_MIXES` asks for a longer search.
pub fn mixes() -> u64 {
    std::env::var("STEPBACK_MIXES").map_or(4, |count| count.parse().unwrap())
}

/// `outcomes` must all occur, so that a sweep cannot pass by finding nothing to try.
pub fn sweep(
    subject: &Subject,
    lags: &[u64],
    outcomes: &[&str],
    each: impl Fn(&mut Tally, &Subject, &Trial) -> io::Result<()>,
) {
    let mut tally = Tally::default();
    for lag in lags {
        each(&mut tally, subject, &Trial { conditions: lagging(*lag), ..Trial::default() }).unwrap();
    }
    println!("trials: {:?}", tally.outcomes);
    assert!(tally.failures.is_empty(), "{} failures:\n{}", tally.failures.len(), tally.failures.join("\n"));
    assert!(outcomes.iter().all(|outcome| tally.outcomes.contains_key(*outcome)), "{:?}", tally.outcomes);
}

macro_rules! sweeps {
    ($($module:ident::$subject:ident: $lags:expr, $always:expr;)*) => {$(
        mod $subject {
            use super::*;
            use crate::$module::$subject as subject;

            #[test]
            fn each_write_is_denied_throttled_and_loses_its_reply() {
                sweep(&subject(), $lags, &["done", "rolled-back"], |tally, subject, trial| {
                    tally.each_write(subject, trial, is_resource_write)
                });
            }

            #[test]
            fn each_step_runs_twice() {
                sweep(&subject(), $lags, &["done", "rolled-back"], Tally::each_step_twice);
            }

            #[test]
            fn each_undo_fails_once() {
                sweep(&subject(), $lags, &["rolled-back", "stuck"], Tally::each_undo);
            }

            #[test]
            fn several_things_go_wrong_at_once() {
                sweep(&subject(), &[0], &[], |tally, subject, _| (0..mixes()).try_for_each(|seed| tally.mix(subject, seed)));
            }

            #[test]
            fn it_is_stopped_at_every_state() {
                let in_turn: Vec<_> = Aftermath::ALL.into_iter().filter(|other| !$always.contains(other)).collect();
                sweep(&subject(), &[5], &["done", "refused", "rolled-back"], |tally, subject, trial| {
                    tally.each_stop(subject, trial, $always, &in_turn)
                });
            }
        }
    )*};
}

sweeps! {
    subjects::attach_new: &LAGS, AT_EVERY_STOP;
    subjects::release: &LAGS, AT_EVERY_STOP;
    subjects::enable_two_zones: &LAGS, AT_EVERY_STOP;
    subjects::disable_releasing: &LAGS, AT_EVERY_STOP;
    subjects::attach_moving: &[20], &[];
    subjects::enable_rerouting: &[20], &[];
    subjects::disable_shared: &[20], &[];
    subjects::enable_copying: &[20], &[];
    network_subjects::create_two_tiers: &LAGS, AT_EVERY_STOP;
    network_subjects::delete_lived_in: &LAGS, AT_EVERY_STOP;
    network_subjects::route_from_main: &LAGS, AT_EVERY_STOP;
    network_subjects::create_more: &[20], &[];
    network_subjects::route_from_own: &[20], &[];
    stacks::join_adding: &[5], AT_EVERY_STOP;
    stacks::leave_shared: &[5], AT_EVERY_STOP;
    transactions::example: &[5], &[];
}

/// Its one write is irreversible, so it has no undo to sweep.
#[test]
fn the_last_user_leaves_under_every_fault_and_stop() {
    sweep(&crate::stacks::leave_last(), &[5], &["done", "refused", "rolled-back"], |tally, subject, trial| {
        tally.each_write(subject, trial, |call| call.action.starts_with("cloudformation:"))?;
        tally.each_step_twice(subject, trial)?;
        tally.each_stop(subject, trial, &[], &Aftermath::ALL)
    });
}

/// What these try is common to all workflows, so three requests stand for the rest.
const STAND_INS: [fn() -> Subject; 3] = [subjects::attach_new, subjects::release, subjects::enable_two_zones];

#[test]
fn a_write_to_the_ledger_or_the_bus_is_denied_throttled_and_loses_its_reply() {
    for subject in STAND_INS {
        sweep(&subject(), &[5], &["done", "refused", "rolled-back"], |tally, subject, trial| {
            tally.each_write(subject, trial, |call| !is_resource_write(call))
        });
    }
}

#[test]
fn a_rollback_is_stopped_at_every_state() {
    for subject in STAND_INS {
        sweep(&subject(), &[5], &["rolled-back"], |tally, subject, trial| {
            tally.each_stop(subject, &trial.failing_last(subject)?, &[], &Aftermath::ALL)
        });
    }
}
