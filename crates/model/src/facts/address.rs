//! Elastic IPs, and what may hold one.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use serde::{Deserialize, Serialize};

use super::Reach;
use crate::ids::{AllocationId, InstanceId, InterfaceId, NatGatewayId, SubnetId, TargetId, VpcId, Zone};
use crate::request::AddressSelector;
use crate::tags::Marks;

/// The place of an address: one private IP of one interface.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
    pub interface: InterfaceId,
    pub instance: Option<InstanceId>,
    pub private_ip: Option<String>,
}

impl Seat {
    pub fn is(&self, other: &Seat) -> bool {
        self.interface == other.interface
            && (self.private_ip.is_none() || other.private_ip.is_none() || self.private_ip == other.private_ip)
    }

    pub(crate) fn goes_by(&self, id: &str) -> bool {
        self.interface.as_str() == id || self.instance.as_ref().is_some_and(|instance| instance.as_str() == id)
    }
}

impl fmt::Display for Seat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.instance.as_ref().map_or(self.interface.as_str(), InstanceId::as_str))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    Seat(Seat),
    Gateway(NatGatewayId),
    /// An AWS service, such as `alb`.
    Service(String),
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Seat(seat) => write!(f, "`{seat}`"),
            Self::Gateway(id) => write!(f, "NAT gateway `{id}`"),
            Self::Service(name) => write!(f, "an AWS service (`{name}`)"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub id: AllocationId,
    /// A new address can read back without it.
    pub ip: Option<Ipv4Addr>,
    pub holder: Option<Holder>,
    pub association: Option<String>,
    /// An address in a Local Zone can be released only by naming this.
    pub border_group: Option<String>,
    /// False for addresses from the account's own pools, and for those of AWS services.
    pub counts_against_quota: bool,
    /// Its tag `Name`, which the console shows. stepback finds nothing by it.
    pub console_name: Option<String>,
    pub marks: Marks,
}

impl Address {
    pub fn matches(&self, selector: &AddressSelector) -> bool {
        match selector {
            AddressSelector::Name(name) => self.marks.name.as_ref() == Some(name),
            AddressSelector::Id(id) => self.id == *id,
            AddressSelector::Ip(ip) => self.ip == Some(*ip),
        }
    }

    pub fn seat(&self) -> Option<&Seat> {
        match &self.holder {
            Some(Holder::Seat(seat)) => Some(seat),
            _ => None,
        }
    }

    pub fn is_on(&self, seat: &Seat) -> bool {
        self.seat().is_some_and(|held| held.is(seat))
    }

    pub fn could_be_freed(&self) -> bool {
        self.holder.is_none() && self.counts_against_quota && !self.marks.protected && self.marks.egress.is_none()
    }

    pub fn label(&self) -> String {
        match self.ip {
            Some(ip) => format!("`{ip}` (`{}`)", self.id),
            None => format!("`{}`", self.id),
        }
    }
}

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
    /// Set for an interface that AWS manages.
    pub service: Option<String>,
    /// Only Inspect reads this.
    pub placement: Placement,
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
    pub fn live_seat(&self) -> Option<&Seat> {
        self.seat
            .as_ref()
            .filter(|_| !matches!(self.state, Some(InstanceState::ShuttingDown | InstanceState::Terminated)))
    }

    /// Why nothing would answer at a public IP on it. The text completes "It …".
    pub(crate) fn why_unreachable(&self) -> Option<String> {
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
