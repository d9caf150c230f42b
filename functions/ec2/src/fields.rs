//! The values by which requests name EC2's resources.

use std::fmt;
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};
use stepback_model::ids::is_word;
use stepback_model::request::format::{self, IPV4};
use stepback_model::request::{Field, FieldType, Format, OneOf};

use crate::ids::{AllocationId, SubnetId, TargetId, Zone, id_format, id_pattern, is_id_digits, types};

/// The id of a resource that has no type of its own here. `prefixes` is written like `nat|igw`.
pub fn ec2_id(prefixes: &'static str, fix: &'static str) -> Format<String> {
    format::string(&id_pattern(prefixes), move |text| {
        let id = text.to_ascii_lowercase();
        match id.split_once('-') {
            Some((prefix, digits)) if prefixes.split('|').any(|one| one == prefix) && is_id_digits(digits) => Ok(id),
            _ => Err(fix.into()),
        }
    })
}

impl FieldType for TargetId {
    fn format() -> Format<Self> {
        id_format("i|eni", types::TARGETS)
    }
}

/// A required list of the subnets whose way out to the internet changes.
pub fn private_subnets() -> Field<Vec<SubnetId>> {
    Field::required("[subnet-0123456789abcdef0]")
        .format(Vec::<SubnetId>::format().sorted())
        .never_empty("Name at least one private subnet")
}

impl FieldType for Zone {
    fn format() -> Format<Self> {
        format::string("[A-Za-z0-9-]+", |text| match is_word(text, 64) {
            true => Ok(text.to_ascii_lowercase().as_str().into()),
            false => Err("write a zone such as `us-east-1a`".into()),
        })
    }
}

/// A block that EC2 allows for a VPC or a subnet.
pub fn block() -> Format<Ipv4Net> {
    format::string(&format!("{IPV4}/(1[6-9]|2[0-8])"), parse_block)
}

fn parse_block(text: &str) -> Result<Ipv4Net, String> {
    let block: Ipv4Net = text.parse().map_err(|_| "write an IPv4 block such as `10.0.0.0/16`")?;
    let reserved = matches!(block.addr().octets(), [0 | 127 | 224.., ..] | [169, 254, ..]);
    match block.prefix_len() {
        ..16 | 29.. => Err("use a size from `/16` to `/28`, as EC2 demands".into()),
        _ if block != block.trunc() => Err(format!("did you mean `{}`?", block.trunc())),
        _ if reserved => Err("use a block that is not reserved, such as one within `10.0.0.0/8`".into()),
        _ => Ok(block),
    }
}

/// Whether two blocks have an address in common.
pub fn overlap(a: Ipv4Net, b: Ipv4Net) -> bool {
    a.contains(&b) || b.contains(&a)
}

/// The three ways to name an Elastic IP.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AddressSelector {
    Name(String),
    #[serde(untagged)]
    Ip(Ipv4Addr),
    #[serde(untagged)]
    Id(AllocationId),
}

impl AddressSelector {
    /// The fields `name` and `address`, for a member that is called `address`.
    pub fn fields(doc_of_name: &'static str) -> OneOf<Self> {
        OneOf::either("Add `name: web` for an address that stepback manages, or `address:` with an allocation id or IP")
            .field("name", format::name().map(Self::Name), doc_of_name)
            .field("address", Self::format(), "Instead of `name`: the allocation id or IP of an existing address.")
    }
}

/// An allocation id or an IP.
impl FieldType for AddressSelector {
    fn format() -> Format<Self> {
        format::string(&format!("{}|{IPV4}", id_pattern("eipalloc")), |text| {
            let selector = text.parse().map(Self::Id).ok().or_else(|| text.parse().map(Self::Ip).ok());
            selector.ok_or_else(|| "write an allocation id (`eipalloc-…`) or an IPv4 address".into())
        })
        .or_tags(&[types::ADDRESS], "eipalloc")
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

/// The instances and interfaces that an address may be taken from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Holders {
    Any,
    #[serde(untagged)]
    Only(Vec<TargetId>),
}

impl FieldType for Holders {
    fn format() -> Format<Self> {
        let holder = format::string(&format!("any|{}", id_pattern("i|eni")), |text| match text {
            _ if text.eq_ignore_ascii_case("any") => Ok(None),
            _ => text.parse().map(Some).map_err(|fix| format!("{fix}; or write `any`")),
        });
        // A failover must go ahead when the old holder has been terminated.
        let holders = format::list(holder.or_tags(types::TARGETS, "i")).tags_may_match_nothing();
        holders.map(|holders| holders.into_iter().collect::<Option<_>>().map_or(Self::Any, Self::Only))
    }
}
