//! The inputs of the actions that build a VPC and tear one down. They are stored with the plan, so a
//! field may be added but never changed.

use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use crate::ids::{StepKey, VpcId, Zone};
use crate::op::Ref;
use crate::time::Seconds;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CreateVpc {
    pub name: String,
    pub cidr: Ipv4Net,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EnableDns {
    pub vpc: Ref<VpcId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CreateSubnet {
    pub vpc: Ref<VpcId>,
    pub name: String,
    pub cidr: Ipv4Net,
    pub zone: Zone,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CreateInternetGateway {
    pub name: String,
}

/// For attaching an internet gateway, and for detaching it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    pub gateway: Ref<String>,
    pub vpc: Ref<VpcId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeletePart {
    Existing(String),
    /// All that a step has created.
    MadeBy(StepKey),
    /// What a step created besides the one that it went on with.
    TwinsOf(StepKey),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RevokeRules {
    pub group: String,
    pub rules: Vec<String>,
}

/// Waits until a VPC holds nothing but these parts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AwaitVacancy {
    pub vpc: VpcId,
    pub parts: Vec<String>,
    pub timeout: Seconds,
}
