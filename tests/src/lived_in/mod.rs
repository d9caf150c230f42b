//! Requests on accounts that a seed generates. `scripts/lived-in` runs 2,000 seeds.

mod account;
pub mod builder;
mod case;
mod features;
mod network;
mod requests;
mod servers;
mod tally;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use self::tally::Tally;
use crate::stage::{seeds, workflows};

/// With fewer accounts, the shares would be a matter of luck.
const ENOUGH_FOR_SHARES: u64 = 500;

/// As much as a main thread has, since the SDK's futures nest deeply.
const STACK_BYTES: usize = 8 << 20;

#[test]
fn no_promise_is_broken_on_generated_accounts() {
    let seeds = seeds(16);
    let (next, count) = (AtomicU64::new(seeds.start), seeds.end - seeds.start);
    let work = || {
        let mut tally = Tally::default();
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|seed| *seed < seeds.end)
        {
            if catch_unwind(AssertUnwindSafe(|| case::play(seed, &mut tally, count == 1))).is_err() {
                tally.fail(seed, "it panicked", "its message is above");
            }
        }
        tally
    };
    let mut tally = Tally::default();
    thread::scope(|scope| {
        let threads =
            [(); 2].map(|()| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).unwrap());
        threads.into_iter().for_each(|thread| tally.merge(thread.join().unwrap()));
    });
    println!("{tally}");
    assert!(tally.failures.is_empty(), "`scripts/lived-in 7 8` replays seed 7, and shows its account and results");
    if count >= ENOUGH_FOR_SHARES {
        assert!(tally.done_percent() >= 70.0);
        tally.feature_percents().for_each(|(feature, share)| assert!(share >= 5.0, "{feature}"));
        let workflows = workflows().iter().map(|entry| entry.name()).chain(["undo"]);
        workflows.for_each(|workflow| assert!(tally.has_done(workflow), "{workflow}"));
    }
}
