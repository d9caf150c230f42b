//! The part of an account that a change looks at.

use std::collections::BTreeSet;
use std::fmt;
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

use crate::ids::{
    AllocationId, DnsName, HostedZoneId, InstanceId, InterfaceId, NatGatewayId, RouteTableId, SubnetId, TargetId,
    VpcId, Zone,
};
use crate::quota::Usage;
use crate::request::AddressSelector;
use crate::tags::Marks;
use crate::time::Timestamp;

pub const DEFAULT_ROUTE: &str = "0.0.0.0/0";

/// The alarms that exist, each with its reason if it is firing.
pub type Alarms = std::collections::BTreeMap<String, Option<String>>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    pub addresses: Vec<Address>,
    pub gateways: Vec<Gateway>,
    pub targets: Vec<Target>,
    /// The subnets that the request names, in whatever VPC they are.
    pub named_subnets: Vec<Subnet>,
    pub network: Option<Network>,
    pub quotas: Vec<Usage>,
    /// The hosted zones that go by the name or id in the request.
    pub hosted_zones: Vec<HostedZone>,
    pub records: Vec<RecordSlot>,
    /// Until when resolvers may give out the named address for a record that no longer holds it.
    pub cached_until: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<crate::batch::BatchFacts>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inventory: Option<crate::inventory::Inventory>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack: Option<crate::stack::StackFacts>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alarms: Option<Alarms>,
    /// The zones that can take a subnet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub zones: Vec<Zone>,
}

impl Facts {
    pub fn address(&self, id: &str) -> Option<&Address> {
        self.addresses.iter().find(|address| address.id.as_str() == id)
    }

    pub fn addresses_matching(&self, selector: &AddressSelector) -> Vec<&Address> {
        self.addresses.iter().filter(|address| address.matches(selector)).collect()
    }

    pub fn gateway(&self, id: &str) -> Option<&Gateway> {
        self.gateways.iter().find(|gateway| gateway.id.as_str() == id)
    }

    pub fn target(&self, id: &str) -> Option<&Target> {
        self.targets.iter().find(|target| target.id.as_str() == id)
    }

    pub fn table(&self, id: &str) -> Option<&RouteTable> {
        self.network.as_ref()?.tables.iter().find(|table| table.id.as_str() == id)
    }

    pub fn addresses_on<'a>(&'a self, seat: &'a Seat) -> impl Iterator<Item = &'a Address> {
        self.addresses.iter().filter(|address| address.is_on(seat))
    }

    /// Whether traffic sent along `route` goes nowhere.
    pub fn is_dead_end(&self, route: &Route) -> bool {
        route.blackhole || route.target.nat_gateway().is_some_and(|id| !self.gateway(id).is_some_and(Gateway::is_live))
    }
}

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
}

impl Target {
    pub fn live_seat(&self) -> Option<&Seat> {
        self.seat
            .as_ref()
            .filter(|_| !matches!(self.state, Some(InstanceState::ShuttingDown | InstanceState::Terminated)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum GatewayState {
    Pending,
    Available,
    Failed,
    Deleting,
    Deleted,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gateway {
    pub id: NatGatewayId,
    pub vpc: Option<VpcId>,
    /// A regional gateway has none.
    pub subnet: Option<SubnetId>,
    pub state: GatewayState,
    pub addresses: Vec<AllocationId>,
    pub interfaces: Vec<InterfaceId>,
    /// AWS's code and message, for a gateway that has failed.
    pub failure: Option<(String, String)>,
    pub marks: Marks,
}

impl Gateway {
    /// Whether it works, or is about to.
    pub fn is_live(&self) -> bool {
        matches!(self.state, GatewayState::Pending | GatewayState::Available)
    }

    /// Whether it is only still listed.
    pub fn is_gone(&self) -> bool {
        matches!(self.state, GatewayState::Failed | GatewayState::Deleted)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subnet {
    pub id: SubnetId,
    pub vpc: VpcId,
    pub zone: Zone,
    pub has_free_ip: bool,
    pub cidr: Option<ipnet::Ipv4Net>,
    pub is_pending: bool,
    pub marks: Marks,
}

/// One VPC with all its subnets and route tables.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Network {
    pub vpc: VpcId,
    pub subnets: Vec<Subnet>,
    pub tables: Vec<RouteTable>,
}

impl Network {
    pub fn subnet(&self, id: &SubnetId) -> Option<&Subnet> {
        self.subnets.iter().find(|subnet| subnet.id == *id)
    }

    pub fn explicit_table(&self, subnet: &SubnetId) -> Option<&RouteTable> {
        self.tables.iter().find(|table| table.association(subnet).is_some())
    }

    /// The table that routes `subnet`: its own, or else the main one.
    pub fn table_of(&self, subnet: &SubnetId) -> Option<&RouteTable> {
        self.explicit_table(subnet).or_else(|| self.tables.iter().find(|table| table.main))
    }

    pub fn is_public(&self, subnet: &SubnetId) -> bool {
        self.table_of(subnet)
            .and_then(|table| table.route(DEFAULT_ROUTE))
            .is_some_and(|route| route.target.is_internet_gateway() && !route.blackhole)
    }

    /// Every route to `gateway`, with its table.
    pub fn routes_to<'a>(&'a self, gateway: &'a str) -> impl Iterator<Item = (&'a RouteTable, &'a Route)> {
        self.tables.iter().flat_map(move |table| {
            table.routes.iter().filter(move |route| route.target.as_str() == gateway).map(move |route| (table, route))
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RouteTable {
    pub id: RouteTableId,
    pub main: bool,
    /// Subnets with an explicit association, and its id.
    pub subnets: Vec<(SubnetId, String)>,
    /// Whether a gateway uses the table for traffic that enters the VPC.
    pub serves_gateway: bool,
    /// Whether a virtual private gateway adds routes to it.
    pub propagates: bool,
    pub routes: Vec<Route>,
    pub marks: Marks,
}

impl RouteTable {
    /// A static route wins over a learned one.
    pub fn route(&self, destination: &str) -> Option<&Route> {
        self.routes
            .iter()
            .filter(|route| route.destination == destination)
            .min_by_key(|route| route.origin == RouteOrigin::Learned)
    }

    pub fn association(&self, subnet: &SubnetId) -> Option<&str> {
        self.subnets.iter().find(|(id, _)| id == subnet).map(|(_, association)| association.as_str())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RouteOrigin {
    /// Came with the table.
    Table,
    Created,
    /// Propagated or advertised.
    Learned,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    /// An IPv4 or IPv6 block, or a prefix list's id.
    pub destination: String,
    pub target: RouteTarget,
    pub origin: RouteOrigin,
    pub blackhole: bool,
}

/// Where a route leads: `local`, an id or an ARN.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RouteTarget(pub String);

/// Which parameter of `CreateRoute` takes a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetKind {
    Carrier,
    CoreNetwork,
    EgressOnly,
    Endpoint,
    Gateway,
    Instance,
    Interface,
    LocalGateway,
    Nat,
    Peering,
    Transit,
}

impl RouteTarget {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Absent for a target that `CreateRoute` cannot be given.
    pub fn kind(&self) -> Option<TargetKind> {
        if self.0.contains(":core-network/") {
            return Some(TargetKind::CoreNetwork);
        }
        Some(match self.0.split_once('-')?.0 {
            "cagw" => TargetKind::Carrier,
            "eigw" => TargetKind::EgressOnly,
            "vpce" => TargetKind::Endpoint,
            "igw" | "vgw" => TargetKind::Gateway,
            "i" => TargetKind::Instance,
            "eni" => TargetKind::Interface,
            "lgw" => TargetKind::LocalGateway,
            "nat" => TargetKind::Nat,
            "pcx" => TargetKind::Peering,
            "tgw" => TargetKind::Transit,
            _ => return None,
        })
    }

    pub fn nat_gateway(&self) -> Option<&str> {
        (self.kind() == Some(TargetKind::Nat)).then_some(&self.0)
    }

    pub fn is_internet_gateway(&self) -> bool {
        self.0.starts_with("igw-")
    }
}

impl From<&str> for RouteTarget {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Display for RouteTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostedZone {
    pub id: HostedZoneId,
    pub name: DnsName,
    pub private: bool,
}

/// A plain `A` record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub ttl: u32,
    pub values: BTreeSet<String>,
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (TTL {})", self.values.iter().cloned().collect::<Vec<_>>().join(", "), self.ttl)
    }
}

/// What a hosted zone holds under one name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordSlot {
    pub zone: HostedZoneId,
    pub name: DnsName,
    pub record: Option<Record>,
    /// What stands there that stepback does not edit, such as "a CNAME record".
    pub obstacle: Option<String>,
    /// The values of such records.
    pub obstacle_values: BTreeSet<String>,
}
