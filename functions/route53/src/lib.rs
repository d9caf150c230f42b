//! Route 53: plain `A` records, the waits that go with them, and the search for records that a change would break.
//!
//! Another service's Inspect puts a [`DnsQuery`] into the facts, and [`InspectDns`] then adds the [`DnsFacts`].

pub mod actions;
mod facts;
mod fields;
mod ids;
pub mod ip_history;
mod losses;
mod property;
pub mod read;
mod search;

pub use actions::{IP, InspectDns};
pub use facts::{DnsFacts, DnsNode, DnsQuery, DnsSearch, HostedZone, Intent, IpMention, Record};
pub use fields::{Dns, LONGEST_TTL, ZoneSelector};
pub use ids::{DnsName, HostedZoneId};
pub use property::{Resource, phrase, record_property};
pub use read::RECORD_PERMISSIONS;
pub use search::{SEARCH_PERMISSIONS, records_naming, records_where};
use stepback_core::Context;

fn route53(cx: &Context) -> aws_sdk_route53::Client {
    cx.client(aws_sdk_route53::Client::new)
}
