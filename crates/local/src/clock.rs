//! The runtime, and the simulated clock that follows it.

use std::time::{Duration, SystemTime};

use aws_smithy_async::time::TimeSource;
use jiff::Timestamp;
use tokio::time::Instant;

/// Which clock a runtime follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Time {
    Real,
    /// Whenever everything waits, time jumps to the end of the shortest wait.
    Simulated,
}

/// Runs `work` to its end on a new single-threaded runtime.
pub fn block_on<T>(time: Time, work: impl Future<Output = T>) -> std::io::Result<T> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().start_paused(time == Time::Simulated).build()?;
    Ok(tokio::task::LocalSet::new().block_on(&runtime, work))
}

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    origin: Timestamp,
    started: Instant,
}

impl Clock {
    pub fn starting_at(origin: Timestamp) -> Self {
        Self { origin, started: Instant::now() }
    }

    pub fn time(&self) -> Timestamp {
        let elapsed = Duration::from_millis(u64::try_from(self.started.elapsed().as_millis()).unwrap_or(u64::MAX));
        self.origin.checked_add(elapsed).unwrap_or(Timestamp::MAX)
    }
}

impl TimeSource for Clock {
    fn now(&self) -> SystemTime {
        self.time().try_into().unwrap_or(SystemTime::UNIX_EPOCH)
    }
}
