//! Turns what a search has found into the losses that a change would cause.

use std::fmt::Display;
use std::net::Ipv4Addr;

use stepback_model::error::Error;

use crate::facts::{DnsSearch, IpMention};
use crate::ids::DnsName;

impl DnsSearch {
    /// The records that would be left on `ip`, apart from those that the change edits.
    /// `fate` says what becomes of the IP, and completes "…, which …".
    pub fn records_left_on(&self, ip: Ipv4Addr, fate: &str, is_edited: impl Fn(&IpMention) -> bool) -> Vec<Error> {
        let left = self.found.iter().filter(|mention| mention.ip == ip && !(mention.is_plain && is_edited(mention)));
        let loss = |IpMention { name, zone, .. }: &IpMention| {
            let message = format!("Record `{name}` in `{zone}` names `{ip}`, which {fate}");
            Error::loss(name.loss_name(), message, "Take the IP out of that record first")
        };
        left.map(loss).collect()
    }

    /// The aliases, and the CNAME, MX, SRV and NS records, that would stop resolving if the record `name` were deleted.
    pub fn losses_of_deleting(&self, name: &DnsName) -> Vec<Error> {
        let loss = |(alias, _): &(DnsName, DnsName)| {
            let message = format!("Record `{alias}` leads to `{name}`, which would be deleted");
            Error::loss(alias.loss_name(), message, "Remove or repoint that record first")
        };
        self.aliases.iter().filter(|(_, target)| target == name).map(loss).collect()
    }

    /// The refusal for a search that failed, which is no proof that no record names `subject`.
    pub fn unfinished(&self, subject: impl Display) -> Option<Error> {
        let failure = self.failure.as_ref()?;
        let message = format!("Route 53 could not be searched for records that name `{subject}`: {}", failure.message);
        Some(Error::new(failure.kind, &failure.code, message).acceptable_as("dns-not-searched"))
    }
}
