//! The quotas that EC2's resources count against.

use serde::Deserialize;
use serde_json::json;
use stepback_model::quota::{self, QuotaTerms};

use crate::ids::{VpcId, Zone};

/// One of the account's quotas in EC2.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, strum::AsRefStr)]
#[serde(tag = "quota", content = "in", rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Quota {
    Addresses,
    NatGateways(Zone),
    RouteTables(VpcId),
    Subnets(VpcId),
    Vpcs,
    InternetGateways,
}

impl Quota {
    /// Stands for the id of a VPC that does not exist yet.
    pub fn scope_of_new_network(name: &str) -> VpcId {
        format!("network `{name}`").as_str().into()
    }

    /// The quota that a plan stores as `stored`, if it is one of EC2's.
    pub fn of(stored: &quota::Quota) -> Option<Self> {
        Self::deserialize(json!(stored)).ok()
    }

    /// How AWS names it.
    pub fn terms(&self) -> QuotaTerms {
        let (counts, service_code, quota_code, error_code) = match self {
            Self::Addresses => ("Elastic IPs", "ec2", "L-0263D0A3", "AddressLimitExceeded"),
            Self::NatGateways(_) => ("NAT gateways", "vpc", "L-FE5A380F", "NatGatewayLimitExceeded"),
            Self::RouteTables(_) => ("route tables", "vpc", "L-589F43AA", "RouteTableLimitExceeded"),
            Self::Subnets(_) => ("subnets", "vpc", "L-407747CB", "SubnetLimitExceeded"),
            Self::Vpcs => ("VPCs", "vpc", "L-F678F1CE", "VpcLimitExceeded"),
            Self::InternetGateways => ("internet gateways", "vpc", "L-A4707A72", "InternetGatewayLimitExceeded"),
        };
        QuotaTerms { counts, service_code, quota_code, error_code }
    }
}

impl From<Quota> for quota::Quota {
    fn from(quota: Quota) -> Self {
        let scope = match &quota {
            Quota::NatGateways(zone) => Some(zone.to_string()),
            Quota::RouteTables(vpc) | Quota::Subnets(vpc) => Some(vpc.to_string()),
            Quota::Addresses | Quota::Vpcs | Quota::InternetGateways => None,
        };
        Self { name: quota.as_ref().to_owned(), scope }
    }
}
