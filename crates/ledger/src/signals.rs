//! What a process on somebody's machine tells the others: that it is alive, or that it is upgrading the installation.
//! Both signals run out by themselves, in case that process dies.

use serde::{Deserialize, Serialize};
use stepback_model::error::Result;
use stepback_model::time::{Seconds, Timestamp};

use crate::Ledger;
use crate::item::{ItemWrite, Key};

/// An execution that has been silent for this long counts as dead.
const LONGEST_SILENCE: Seconds = Seconds(30);

/// The last sign of life from an execution that Step Functions does not run.
#[derive(Serialize, Deserialize)]
struct Heartbeat {
    at: Timestamp,
}

/// Keeps changes from starting while `install` replaces the functions.
#[derive(Serialize, Deserialize)]
struct Upgrade {
    until: Timestamp,
}

pub(crate) fn heartbeat_key(execution: &str) -> Key {
    Key::new("heartbeats", execution)
}

fn upgrade_key() -> Key {
    Key::new("installation", "upgrade")
}

impl Ledger {
    pub async fn beat(&self, execution: &str, at: Timestamp) -> Result<()> {
        self.put(heartbeat_key(execution), &Heartbeat { at }, None).await
    }

    /// An execution beats before it opens a change, so one without a heartbeat has ended.
    pub async fn has_fallen_silent(&self, execution: &str, now: Timestamp) -> Result<bool> {
        let beat = self.get::<Heartbeat>(heartbeat_key(execution)).await?;
        Ok(beat.is_none_or(|beat| now >= LONGEST_SILENCE.after(beat.at)))
    }

    pub async fn announce_upgrade(&self, until: Timestamp) -> Result<()> {
        self.put(upgrade_key(), &Upgrade { until }, None).await
    }

    pub async fn end_upgrade(&self) -> Result<()> {
        self.commit(vec![ItemWrite::Delete(upgrade_key())]).await
    }

    /// Until when an upgrade keeps changes from starting, if one does.
    pub async fn upgrade_until(&self, now: Timestamp) -> Result<Option<Timestamp>> {
        Ok(self.get::<Upgrade>(upgrade_key()).await?.map(|upgrade| upgrade.until).filter(|until| *until > now))
    }
}
