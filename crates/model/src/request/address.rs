//! The requests `eip-attach` and `eip-release`.

use std::fmt;
use std::net::Ipv4Addr;
use std::str::FromStr;

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use unicode_normalization::UnicodeNormalization;

use super::fields::Fields;
use crate::facts::Seat;
use crate::ids::{AllocationId, DnsName, HostedZoneId, TargetId};

/// A week. An undo waits this long before it releases an address.
pub const LONGEST_TTL: u32 = 604_800;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct EipAttach {
    pub target: TargetId,
    /// Absent: the target's primary one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private_ip: Option<Ipv4Addr>,
    #[serde(flatten)]
    pub address: AddressSelector,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Holders>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dns: Option<Dns>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct EipRelease {
    #[serde(flatten)]
    pub address: AddressSelector,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Holders>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dns: Option<Dns>,
}

impl EipAttach {
    pub(super) fn read(fields: &mut Fields<'_>) -> Option<Self> {
        let target = fields.required("target", "i-0123456789abcdef0");
        let private_ip =
            fields.optional_with("private_ip", |text| text.parse().map_err(|_| "write an IPv4 address".into()));
        let rest = EipRelease::read_with(fields, Dns::read_for_attach)?;
        Some(Self { target: target?, private_ip, address: rest.address, from: rest.from, dns: rest.dns })
    }
}

impl EipRelease {
    pub(super) fn read(fields: &mut Fields<'_>) -> Option<Self> {
        Self::read_with(fields, Dns::read)
    }

    fn read_with(fields: &mut Fields<'_>, read_dns: fn(&mut Fields<'_>) -> Option<Dns>) -> Option<Self> {
        let address = AddressSelector::read(fields);
        let from = Holders::read(fields);
        let dns = fields.object("dns", "{ hosted_zone: example.com, record: www.example.com }", read_dns);
        Some(Self { address: address?, from, dns })
    }
}

/// The three ways to name an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AddressSelector {
    Name(String),
    Id(AllocationId),
    Ip(Ipv4Addr),
}

pub(super) fn parse_name(text: &str) -> Result<String, String> {
    if (1..=128).contains(&text.chars().count()) && !text.contains(char::is_control) {
        // An accent typed on a Mac must not name a second resource.
        Ok(text.nfc().collect())
    } else {
        Err("use 1 to 128 printable characters".into())
    }
}

impl AddressSelector {
    fn read(fields: &mut Fields<'_>) -> Option<Self> {
        match (fields.has("name"), fields.has("address")) {
            (true, true) => fields.problem("Both `name` and `address` are given", "Keep one of the two"),
            (false, false) => fields.problem(
                "`name` or `address` is missing",
                "Add `name: web` for an address that stepback manages, or `address:` with an allocation id or IP",
            ),
            _ => {}
        }
        let name = fields.optional_with("name", parse_name).map(Self::Name);
        name.or(fields.optional("address"))
    }
}

impl FromStr for AddressSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let selector = text.parse().map(Self::Id).ok().or_else(|| text.parse().map(Self::Ip).ok());
        selector.ok_or_else(|| "write an allocation id (`eipalloc-…`) or an IPv4 address".into())
    }
}

impl fmt::Display for AddressSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Id(id) => id.fmt(f),
            Self::Ip(ip) => ip.fmt(f),
        }
    }
}

impl Serialize for AddressSelector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut field = serializer.serialize_map(Some(1))?;
        field.serialize_entry(if matches!(self, Self::Name(_)) { "name" } else { "address" }, &self.to_string())?;
        field.end()
    }
}

/// Whom an address may be taken from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Holders {
    Any,
    #[serde(untagged)]
    Only(Vec<TargetId>),
}

impl Holders {
    pub(crate) fn only(seat: &Seat) -> Self {
        Self::Only(vec![TargetId::Interface(seat.interface.clone())])
    }

    pub fn allow(&self, seat: &Seat) -> bool {
        match self {
            Self::Any => true,
            Self::Only(ids) => ids.iter().any(|id| seat.goes_by(id.as_str())),
        }
    }

    fn read(fields: &mut Fields<'_>) -> Option<Self> {
        let holders = fields.list("from", |text| match text {
            _ if text.eq_ignore_ascii_case("any") => Ok(None),
            _ => text.parse().map(Some).map_err(|fix| format!("{fix}; or write `any`")),
        });
        fields.has("from").then(|| holders.into_iter().collect::<Option<_>>().map_or(Self::Any, Self::Only))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Dns {
    pub hosted_zone: ZoneSelector,
    pub record: DnsName,
    /// Absent: an existing record keeps its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl: Option<u32>,
    /// Whether the address joins the record's values, instead of replacing them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub add: bool,
}

impl Dns {
    fn read_for_attach(fields: &mut Fields<'_>) -> Option<Self> {
        let (dns, add) = (Self::read(fields), fields.flag("add"));
        Some(Self { add, ..dns? })
    }

    fn read(fields: &mut Fields<'_>) -> Option<Self> {
        let hosted_zone = fields.required("hosted_zone", "example.com");
        let record: Option<DnsName> = fields.required("record", "www.example.com");
        let ttl = fields.optional_with("ttl", |text| {
            let seconds = text
                .strip_suffix(".0")
                .unwrap_or(text)
                .parse()
                .ok()
                .or_else(|| Some(text.parse::<crate::time::Seconds>().ok()?.0));
            seconds
                .filter(|seconds| *seconds <= LONGEST_TTL)
                .ok_or_else(|| format!("write whole seconds, from 0 to {LONGEST_TTL}"))
        });
        let dns = Self { hosted_zone: hosted_zone?, record: record?, ttl, add: false };
        if let ZoneSelector::Name(zone) = &dns.hosted_zone
            && !dns.record.is_within(zone)
        {
            fields.bad_value(
                "record",
                &dns.record.as_str().into(),
                &format!("write the record's full name, which ends in `.{zone}`"),
            );
        }
        Some(dns)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ZoneSelector {
    Id(HostedZoneId),
    Name(DnsName),
}

impl FromStr for ZoneSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let id = text.strip_prefix("/hostedzone/").unwrap_or(text);
        let is_plain = (8..=32).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        // A private zone may be named `internal`, with no dot, but not in capitals with digits.
        if is_plain
            && (id != text
                || id.starts_with('Z')
                || id.contains(|c: char| c.is_ascii_digit())
                || id == id.to_ascii_uppercase())
        {
            return Ok(Self::Id(id.to_ascii_uppercase().as_str().into()));
        }
        text.parse().map(Self::Name).map_err(|_| "write a hosted zone's name, such as `example.com`, or its id".into())
    }
}

impl Serialize for ZoneSelector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            // Only its final dot tells a name such as `internal1.` from an id.
            Self::Name(name) if matches!(name.as_str().parse(), Ok(Self::Id(_))) => {
                serializer.collect_str(&format_args!("{name}."))
            }
            _ => serializer.collect_str(self),
        }
    }
}

impl fmt::Display for ZoneSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}
