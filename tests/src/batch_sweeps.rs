//! The Batch workflows under every fault at every place. Their runs are long, so one request of each
//! gets every lag and every aftermath, and the others one lag, with the aftermaths in turn.

use stepback_rehearsal::Aftermath::{self, *};
use stepback_rehearsal::sweep::{Tally, is_resource_write};

use crate::sweeps::{mixes, sweep};

macro_rules! sweeps {
    ($($subject:ident: $lags:expr, $always:expr;)*) => {$(
        mod $subject {
            use super::*;
            use crate::batch_subjects::$subject as subject;

            #[test]
            fn each_write_is_denied_throttled_and_loses_its_reply() {
                sweep(&subject(), $lags, &["done", "rolled-back"], |tally, subject, trial| tally.each_write(subject, trial, is_resource_write));
            }

            #[test]
            fn each_step_runs_twice() {
                sweep(&subject(), $lags, &["done", "rolled-back"], Tally::each_step_twice);
            }

            #[test]
            fn each_undo_fails_once() {
                sweep(&subject(), &[20], &["rolled-back", "stuck"], Tally::each_undo);
            }

            #[test]
            fn several_things_go_wrong_at_once() {
                sweep(&subject(), &[0], &[], |tally, subject, _| (0..mixes() / 4).try_for_each(|seed| tally.mix(subject, seed)));
            }

            #[test]
            fn it_is_stopped_at_every_state() {
                let in_turn: Vec<_> = Aftermath::ALL.into_iter().filter(|other| !$always.contains(other)).collect();
                sweep(&subject(), &[5], &["refused", "rolled-back"], |tally, subject, trial| tally.each_stop(subject, trial, $always, &in_turn));
            }
        }
    )*};
}

const AT_EVERY_STOP: &[Aftermath] = &[EventLost, RedriveAfterRecovery];

sweeps! {
    replace_one_queue: &[0, 5, 20], AT_EVERY_STOP;
    replace_idle: &[20], &[];
    replace_three_queues: &[20], &[];
    replace_full_queue: &[20], &[];
    replace_fargate: &[20], &[];
    replace_spot: &[20], &[];
    delete_one_queue: &[0, 5, 20], AT_EVERY_STOP;
    delete_three_queues: &[20], &[];
    delete_full_queue: &[20], &[];
    delete_fargate: &[20], &[];
    delete_spot: &[20], &[];
}
