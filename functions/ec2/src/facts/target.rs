//! The instances and interfaces that hold addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use serde::{Deserialize, Serialize};
use stepback_model::names::Names;

use super::address::Seat;
use super::paths::Reach;
use crate::ids::{SubnetId, TargetId, VpcId, Zone};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum InstanceState {
    Pending,
    Running,
    Stopping,
    Stopped,
    ShuttingDown,
    Terminated,
}

/// An instance or interface that has, or is to get, an address.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub id: TargetId,
    /// The primary private IP of the primary interface. A terminated instance has none.
    pub seat: Option<Seat>,
    /// Whether `seat` is an instance's only interface, so that the instance's id is enough for EC2.
    pub has_one_interface: bool,
    pub state: Option<InstanceState>,
    pub vpc: Option<VpcId>,
    pub has_internet_gateway: bool,
    /// The public IP on the seat, whether elastic or auto-assigned.
    pub public_ip: Option<Ipv4Addr>,
    /// What the interface is for, if an AWS service manages it.
    pub service: Option<String>,
    /// This is filled in by Inspect, and left empty by Resolve.
    pub placement: Placement,
    /// The `Name` tags of the interface and its instance. They are passed on among the names of all the facts.
    #[serde(skip)]
    pub names: Names,
}

/// What decides whether an address works on a target, and whether it can be taken off again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    pub subnet: Option<SubnetId>,
    pub zone: Option<Zone>,
    pub reach: Reach,
    pub is_attached: bool,
    pub private_ips: Vec<String>,
    pub ipv6_addresses: Vec<Ipv6Addr>,
    /// EC2 does not take the last public IPv4 address off an interface with such a DNS name.
    pub has_dual_stack_name: bool,
    /// The subnets whose default route leads to this interface, as it does to a NAT instance.
    pub relays: Vec<SubnetId>,
}

/// A public IP on an interface, whether elastic, auto-assigned or IPv6.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicIp {
    pub ip: IpAddr,
    pub subnet: SubnetId,
    /// The instance, or else the interface.
    pub holder: String,
}

impl Target {
    /// Its seat, unless it is an instance that is terminated or about to be.
    pub fn live_seat(&self) -> Option<&Seat> {
        self.seat
            .as_ref()
            .filter(|_| !matches!(self.state, Some(InstanceState::ShuttingDown | InstanceState::Terminated)))
    }

    /// Why nothing would answer at a public IP on it. The text completes "It …".
    pub fn why_unreachable(&self) -> Option<String> {
        match (self.state, &self.placement.subnet) {
            (Some(state @ (InstanceState::Stopping | InstanceState::Stopped)), _) => Some(format!("is {state}")),
            _ if !self.placement.is_attached => Some("is attached to no instance".to_owned()),
            (_, Some(subnet)) if self.placement.reach == Reach::Nobody => {
                Some(format!("stands in `{subnet}`, which has no way in from the internet"))
            }
            _ => None,
        }
    }
}
