//! The DNS records in which stepback has put an address. A release takes the address out of these
//! by itself, while any other record that names it refuses the release.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use stepback_model::error::Result;
use stepback_model::ids::{DnsName, HostedZoneId};
use stepback_model::time::Timestamp;

use crate::Ledger;
use crate::item::{Key, Stored};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AddressRecords {
    /// Some may have been given another value since.
    pub records: BTreeSet<(HostedZoneId, DnsName)>,
    /// Until when resolvers may give the address out from a version of a record that has been replaced.
    pub cached_until: Option<Timestamp>,
}

fn key(ip: &str) -> Key {
    Key::new(format!("address#{ip}"), "records")
}

impl Ledger {
    pub async fn address_records(&self, ip: &str) -> Result<Stored<AddressRecords>> {
        self.get_or_default(key(ip)).await
    }

    pub async fn edit_address_records(&self, ip: &str, edit: impl FnOnce(&mut AddressRecords)) -> Result<()> {
        let stored = self.address_records(ip).await?;
        let mut edited = stored.value.clone();
        edit(&mut edited);
        if edited == stored.value { Ok(()) } else { self.put(key(ip), &edited, Some(stored.revision)).await }
    }
}
