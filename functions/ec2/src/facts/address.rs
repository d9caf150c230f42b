//! Elastic IPs, and what may hold one.

use std::fmt;
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};
use stepback_model::tags::Marks;

use crate::fields::{AddressSelector, Holders};
use crate::ids::{AllocationId, EgressMark, InstanceId, InterfaceId, NatGatewayId, TargetId, VpcId};

/// The place of an address: one private IP of one interface.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
    pub interface: InterfaceId,
    pub instance: Option<InstanceId>,
    pub private_ip: Option<String>,
}

impl Seat {
    /// Whether both are the same place. A seat without a private IP stands for any on its interface.
    pub fn is(&self, other: &Seat) -> bool {
        self.interface == other.interface
            && (self.private_ip.is_none() || other.private_ip.is_none() || self.private_ip == other.private_ip)
    }

    /// Whether `id` is that of its interface or of its instance.
    pub fn goes_by(&self, id: &str) -> bool {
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

/// An Elastic IP.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub id: AllocationId,
    /// EC2 may show a new address without its IP for a moment.
    pub ip: Option<Ipv4Addr>,
    pub holder: Option<Holder>,
    /// The id of its association with the holder.
    pub association: Option<String>,
    /// Its network border group. The release of an address in a Local Zone has to name that.
    pub border_group: Option<String>,
    /// False for addresses from the account's own pools, and for those of AWS services.
    pub counts_against_quota: bool,
    /// Its tag `Name`, which the console shows. stepback finds nothing by it.
    pub console_name: Option<String>,
    /// Set if it serves, or is kept for, the egress of a VPC.
    pub egress: Option<EgressMark>,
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

    /// Where it is, if an instance or an interface has it.
    pub fn seat(&self) -> Option<&Seat> {
        match &self.holder {
            Some(Holder::Seat(seat)) => Some(seat),
            _ => None,
        }
    }

    pub fn is_on(&self, seat: &Seat) -> bool {
        self.seat().is_some_and(|held| held.is(seat))
    }

    /// Whether it is idle and uses up quota, and nobody has asked for it to be kept.
    pub fn could_be_freed(&self) -> bool {
        self.holder.is_none() && self.counts_against_quota && !self.marks.protected && self.egress.is_none()
    }

    /// The VPC whose egress it belongs to.
    pub fn egress_vpc(&self) -> Option<VpcId> {
        self.egress.as_ref()?.vpc()
    }

    /// Its IP and its id, for a message.
    pub fn label(&self) -> String {
        match self.ip {
            Some(ip) => format!("`{ip}` (`{}`)", self.id),
            None => format!("`{}`", self.id),
        }
    }
}

impl Holders {
    /// Only the interface that has the address now.
    pub fn only(seat: &Seat) -> Self {
        Self::Only(vec![TargetId::Interface(seat.interface.clone())])
    }

    /// Whether the address may be taken from where it is now.
    pub fn allow(&self, seat: &Seat) -> bool {
        match self {
            Self::Any => true,
            Self::Only(ids) => ids.iter().any(|id| seat.goes_by(id.as_str())),
        }
    }
}
