//! Every workflow under every fault at every place. `--nocapture` shows how the trials ended.

use std::io;

use stepback_rehearsal::sweep::Tally;
use stepback_rehearsal::{Aftermath, Subject, Trial};

use crate::stage::lagging;

const LAGS: [u64; 3] = [0, 5, 20];

/// `outcomes` must all occur, so that a sweep cannot pass by finding nothing to try.
fn sweep(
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
    ($($subject:ident),*) => {$(
        mod $subject {
            use super::*;
            use crate::subjects::$subject as subject;

            #[test]
            fn each_write_is_denied_throttled_and_loses_its_reply() {
                sweep(&subject(), &LAGS, &["done", "refused", "rolled-back"], Tally::each_write);
            }

            #[test]
            fn each_step_runs_twice() {
                sweep(&subject(), &LAGS, &["done", "rolled-back"], Tally::each_step_twice);
            }

            #[test]
            fn each_undo_fails_once() {
                sweep(&subject(), &LAGS, &["rolled-back", "stuck"], Tally::each_undo);
            }

            #[test]
            fn it_is_stopped_at_every_state() {
                use Aftermath::*;
                let aftermaths = [Event, EventLost, RedriveAfterRecovery, RedriveDuringRecovery, RedriveBeforeRecovery];
                sweep(&subject(), &[5], &["done", "refused", "rolled-back"], |tally, subject, trial| tally.each_stop(subject, trial, &aftermaths));
            }

            #[test]
            fn its_rollback_is_stopped_at_every_state() {
                let aftermaths = [Aftermath::EventLost, Aftermath::RedriveAfterRecovery];
                sweep(&subject(), &[5], &["rolled-back"], |tally, subject, trial| tally.each_stop(subject, &trial.failing_last(subject)?, &aftermaths));
            }
        }
    )*};
}

sweeps!(attach_new, attach_moving, release, enable_two_zones, enable_rerouting, disable_releasing, disable_shared);
