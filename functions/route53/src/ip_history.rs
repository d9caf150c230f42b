//! What the ledger remembers of the records in which stepback has put an IP. A release takes the IP out of these
//! by itself, while any other record that names it refuses the release.

use std::collections::BTreeSet;
use std::fmt::Display;

use serde::{Deserialize, Serialize};
use stepback_ledger::{Key, Ledger, Stored};
use stepback_model::error::Result;
use stepback_model::time::Timestamp;

use crate::ids::{DnsName, HostedZoneId};

/// The ledger's item for one IP.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct IpHistory {
    /// The records in which stepback has put the IP. Some may have been given another value since.
    pub records: BTreeSet<(HostedZoneId, DnsName)>,
    /// Until when resolvers may give the IP out from a version of a record that has been replaced.
    pub cached_until: Option<Timestamp>,
}

fn key(ip: impl Display) -> Key {
    Key::new(format!("address#{ip}"), "records")
}

/// The history of `ip`, which is empty if stepback has never put it in a record or taken it out of one.
pub async fn of(ledger: &Ledger, ip: impl Display) -> Result<Stored<IpHistory>> {
    ledger.get_or_default(key(ip)).await
}

pub(crate) async fn edit(ledger: &Ledger, ip: &str, edit: impl FnOnce(&mut IpHistory)) -> Result<()> {
    let stored = of(ledger, ip).await?;
    let mut edited = stored.value.clone();
    edit(&mut edited);
    if edited == stored.value { Ok(()) } else { ledger.put(key(ip), &edited, Some(stored.revision)).await }
}
