//! Begins, finds and stops the runs of scripts.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::account::{Script, TargetRun};
use crate::world::World;

/// The account forgets the oldest runs that have ended, beyond this many.
const MOST_RUNS_KEPT: usize = 100;

/// A call that has been admitted.
pub struct Call<'a> {
    pub world: &'a mut World,
    pub body: &'a Value,
    pub payload: Value,
    pub fails_later: bool,
}

pub fn text<'a>(body: &'a Value, field: &str) -> &'a str {
    body[field].as_str().unwrap_or_default()
}

/// The name in the ARN of a function, a state machine or an execution, or in a name with a qualifier.
pub fn name_in(arn: &str) -> &str {
    arn.split(':').nth(if arn.starts_with("arn:") { 6 } else { 0 }).unwrap_or_default()
}

pub fn after(time: Timestamp, seconds: u32) -> Timestamp {
    time.checked_add(Duration::from_secs(seconds.into())).unwrap_or(Timestamp::MAX)
}

impl Call<'_> {
    pub fn script(&self, name: &str) -> Option<Script> {
        self.world.account.scripts.get(name).cloned()
    }

    pub fn has_child(&self, run: &TargetRun) -> bool {
        self.script(&run.target).is_some_and(|script| script.has_child)
    }

    /// A run that begins now.
    pub fn new_run(&self, id: String, name: &str, script: Script) -> TargetRun {
        let (started_at, injected) = (self.world.now(), self.fails_later.then(|| "A fault made it fail".to_owned()));
        TargetRun {
            id,
            target: name.to_owned(),
            payload: self.payload.clone(),
            token: None,
            started_at,
            ends_at: after(started_at, script.takes_seconds),
            stopped_at: None,
            reply: script.reply,
            error: injected.or(script.error),
        }
    }

    /// Saves a new or altered run, and has the call's entry in the log show it.
    pub fn save(&mut self, run: TargetRun) {
        let (now, runs) = (self.world.now(), &mut self.world.account.target_runs);
        runs.retain(|known| known.id != run.id);
        if let Some(index) = runs.iter().position(|old| runs.len() >= MOST_RUNS_KEPT && old.ends_at <= now) {
            runs.remove(index);
        }
        runs.push(run.clone());
        self.world.touched_run = Some(run);
    }

    pub fn run(&self, id: &str) -> Option<TargetRun> {
        self.world.account.target_runs.iter().find(|run| run.id == id).cloned()
    }

    /// The time that a read shows, which lags as far as it may.
    pub fn stale_time(&self) -> Timestamp {
        self.world.now().checked_sub(self.world.conditions.lag).unwrap_or(Timestamp::MIN)
    }

    /// The run, unless it is too new for a read to show it.
    pub fn visible_run(&self, id: &str) -> Option<TargetRun> {
        self.run(id).filter(|run| run.started_at <= self.stale_time())
    }
}
