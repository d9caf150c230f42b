//! Tells the state machine how long resolvers may still give out an old value.

use serde::{Deserialize, Serialize};
use stepback_core::{Action, Attempt, Context, JobInput, LedgerAccess, Pause, Spec};
use stepback_model::error::{Error, Result};
use stepback_model::ids::StepKey;
use stepback_model::journal::{Entry, Status};
use stepback_model::op::Operation;
use stepback_model::time::{Seconds, Timestamp};

use crate::read;

/// A long wait is cut into pauses, so that a stop is noticed. With no more than this many, the history stays short.
const MOST_PAUSES: u32 = 200;
const SHORTEST_PAUSE_SECONDS: u32 = 300;

/// Waits until no resolver can still give out an old value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AwaitCachesOp {
    /// The writes of records that must be in sync before the TTL starts to count.
    pub writes: Vec<StepKey>,
    pub ttl: u32,
    /// The wait lasts at least until this time, for values that an earlier change took out of a record.
    pub not_before: Option<Timestamp>,
}

impl Operation for AwaitCachesOp {
    const NAME: &str = "AwaitCaches";
}

pub struct AwaitCaches;

impl Action for AwaitCaches {
    const SPEC: Spec = Spec::new("AwaitCaches", "Says how long DNS caches may still hold an old value")
        .needs(&[read::SYNC_PERMISSIONS])
        .ledger(LedgerAccess::Write);
    type Input = JobInput<AwaitCachesOp>;
    type Output = Pause;

    async fn run(cx: &Context, input: Self::Input) -> Result<Pause> {
        Attempt::take(cx, input, await_caches).await
    }
}

async fn await_caches(mut attempt: Attempt<'_>, op: AwaitCachesOp) -> Result<Pause> {
    let cx = attempt.cx;
    if attempt.entry().is_none() {
        for entry in op.writes.iter().filter_map(|key| attempt.journal.done(key)) {
            if !read::is_in_sync(cx, entry).await? {
                return Err(Error::not_ready("Waiting for Route 53 to publish the change"));
            }
        }
        // The entry's time is when the TTL starts to count.
        attempt.enter(Entry { at: cx.now(), ..attempt.entry_to_edit() }).await?;
    }
    let entry = attempt.entry_to_edit();
    let end = Seconds(op.ttl).after(entry.at).max(op.not_before.unwrap_or(entry.at));
    let Seconds(rest) = Seconds::between(cx.now(), end);
    let pause = SHORTEST_PAUSE_SECONDS.max(Seconds::between(entry.at, end).0 / MOST_PAUSES);
    if rest == 0 && entry.status != Status::Done {
        attempt.enter(Entry { status: Status::Done, ..entry }).await?;
    }
    Ok(Pause { note: "Waiting for DNS caches to drop the old value".to_owned(), wait: rest.min(pause) })
}
