//! The notice by which `install` keeps changes from starting while it replaces the functions.

use serde::{Deserialize, Serialize};
use stepback_model::error::Result;
use stepback_model::time::Timestamp;

use crate::Ledger;
use crate::item::{Key, Write};

#[derive(Serialize, Deserialize)]
struct Upgrade {
    /// The notice runs out by itself, in case `install` dies.
    until: Timestamp,
}

fn key() -> Key {
    Key::new("installation", "upgrade")
}

impl Ledger {
    pub async fn announce_upgrade(&self, until: Timestamp) -> Result<()> {
        self.put(key(), &Upgrade { until }, None).await
    }

    pub async fn end_upgrade(&self) -> Result<()> {
        self.commit(vec![Write::Delete(key())]).await
    }

    /// Until when the notice holds, if there is one.
    pub async fn upgrade_until(&self, now: Timestamp) -> Result<Option<Timestamp>> {
        Ok(self.get::<Upgrade>(key()).await?.map(|upgrade| upgrade.until).filter(|until| *until > now))
    }
}
