//! Who has installed, upgraded or removed stepback, and why.

use stepback_model::audit::Act;
use stepback_model::error::Result;

use crate::Ledger;
use crate::item::Key;

const INSTALLATIONS: &str = "installations";

impl Ledger {
    pub async fn note_installation(&self, act: &Act) -> Result<()> {
        self.put(Key::new(INSTALLATIONS, act.at.to_string().as_str()), act, None).await
    }

    /// The latest installation, upgrade or removal that the command or the library has made.
    pub async fn last_installation(&self) -> Result<Option<Act>> {
        let acts = self.query::<Act>(INSTALLATIONS).await?;
        Ok(acts.into_iter().map(|(_, act)| act.value).max_by_key(|act| act.at))
    }
}
