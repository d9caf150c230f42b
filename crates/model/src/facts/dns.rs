//! Hosted zones and their records.

use std::collections::BTreeSet;
use std::fmt;
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::ids::{DnsName, HostedZoneId};
use crate::tags::Manager;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostedZone {
    pub id: HostedZoneId,
    pub name: DnsName,
    pub private: bool,
}

/// A plain `A` record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub ttl: u32,
    pub values: BTreeSet<String>,
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (TTL {})", self.values.iter().cloned().collect::<Vec<_>>().join(", "), self.ttl)
    }
}

/// What a hosted zone holds under one name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordSlot {
    pub zone: HostedZoneId,
    pub name: DnsName,
    pub record: Option<Record>,
    /// What stands there that stepback does not edit, such as "a CNAME record".
    pub obstacle: Option<String>,
    /// The values of such records.
    pub obstacle_values: BTreeSet<String>,
    /// The values of the name's `AAAA` records, or the target of such an alias.
    pub ipv6_values: BTreeSet<String>,
    /// This name or one above it, if an `NS` record hands that to other name servers.
    pub delegated_at: Option<DnsName>,
    pub managed_by: Option<Manager>,
}

impl RecordSlot {
    pub fn empty(zone: HostedZoneId, name: DnsName) -> Self {
        Self {
            zone,
            name,
            record: None,
            obstacle: None,
            obstacle_values: BTreeSet::new(),
            ipv6_values: BTreeSet::new(),
            delegated_at: None,
            managed_by: None,
        }
    }
}

/// A record that names an IP.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Naming {
    pub ip: Ipv4Addr,
    pub zone: HostedZoneId,
    pub name: DnsName,
    /// Whether it is a plain `A` record, the only kind that stepback edits.
    pub is_plain: bool,
}

/// A search of every hosted zone for the IPs that a change would take away.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DnsSearch {
    pub found: BTreeSet<Naming>,
    /// The aliases and other records that lead to a record that it would delete, each with that record.
    pub aliases: BTreeSet<(DnsName, DnsName)>,
    /// Why it could not be finished.
    pub failure: Option<Error>,
    /// Set while it needs another call. The state machine loops on this field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resume_at: Option<SearchPosition>,
}

/// Where a search has got to. It takes the zones in the order of their ids.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SearchPosition {
    pub zone: HostedZoneId,
    pub name: Option<String>,
    pub record_type: Option<String>,
    pub set_identifier: Option<String>,
}
