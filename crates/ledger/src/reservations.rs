//! What open changes have said that they will use of each quota. It is one item, so that two
//! plans cannot both count on the last address.

use stepback_model::error::Result;
use stepback_model::ids::ChangeId;
use stepback_model::quota::Reservation;

use crate::Ledger;
use crate::item::{Key, Stored};

pub(crate) fn key() -> Key {
    Key::new("quota", "reservations")
}

impl Ledger {
    pub async fn reservations(&self) -> Result<Stored<Vec<Reservation>>> {
        self.get_or_default(key()).await
    }

    pub(crate) async fn drop_reservations(&self, id: &ChangeId) -> Result<()> {
        let all = self.reservations().await?;
        let others: Vec<&Reservation> = all.iter().filter(|reservation| reservation.change != id.as_str()).collect();
        if others.len() == all.len() { Ok(()) } else { self.put(key(), &others, Some(all.revision)).await }
    }
}
