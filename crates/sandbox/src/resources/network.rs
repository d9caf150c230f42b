//! A VPC, its subnets, and what else belongs to it or is attached to it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Tags, is_default};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Vpc {
    pub cidr: String,
    pub is_default: bool,
    /// The one that is attached.
    pub internet_gateway: Option<String>,
    pub tags: Tags,
    /// The account that shares it with this one.
    #[serde(skip_serializing_if = "is_default")]
    pub owner: Option<String>,
    #[serde(skip_serializing_if = "Clone::clone")]
    pub dns_support: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub dns_hostnames: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub pending_until: Option<Timestamp>,
}

impl Default for Vpc {
    fn default() -> Self {
        Self {
            cidr: String::new(),
            is_default: false,
            internet_gateway: None,
            tags: Tags::new(),
            owner: None,
            dns_support: true,
            dns_hostnames: false,
            pending_until: None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subnet {
    pub vpc: String,
    pub zone: String,
    pub cidr: String,
    pub free_ips: u32,
    pub tags: Tags,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pending_until: Option<Timestamp>,
}

/// Its attachment is [`Vpc::internet_gateway`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct InternetGateway {
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecurityGroup {
    pub vpc: String,
    pub name: String,
    pub description: String,
    /// By id, such as `sgr-01`.
    pub rules: BTreeMap<String, Rule>,
    pub tags: Tags,
}

impl SecurityGroup {
    pub const DEFAULT_NAME: &str = "default";

    pub fn is_default(&self) -> bool {
        self.name == Self::DEFAULT_NAME
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    pub is_egress: bool,
    /// The first and last TCP port. Without them, it covers all traffic.
    pub ports: Option<(u16, u16)>,
    /// A range of IPs, or the id of a security group or a prefix list.
    pub peer: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NetworkAcl {
    pub vpc: String,
    pub is_default: bool,
    /// The default one also has every subnet that no other has.
    pub subnets: BTreeSet<String>,
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    pub vpc: String,
    /// Such as `com.amazonaws.us-east-1.s3`.
    pub service: String,
    /// With any it is of the type `Interface`, and otherwise `Gateway`.
    pub interfaces: BTreeSet<String>,
    pub route_tables: BTreeSet<String>,
    pub tags: Tags,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum PeeringStatus {
    PendingAcceptance,
    #[default]
    Active,
    Rejected,
    Expired,
    Failed,
    Deleted,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peering {
    /// The id of a VPC, which may be in another account.
    pub requester: String,
    pub accepter: String,
    pub status: PeeringStatus,
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VpnGateway {
    pub vpc: Option<String>,
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EgressOnlyGateway {
    pub vpc: String,
    pub tags: Tags,
}
