//! The part of an account that a change looks at.

mod address;
mod dns;
mod network;
mod paths;

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

pub use address::{Address, Holder, InstanceState, Placement, PublicIp, Seat, Target};
pub use dns::{DnsSearch, HostedZone, Naming, Record, RecordSlot, SearchPosition};
pub use network::{
    Appliance, DEFAULT_ROUTE, Endpoint, FirewallMode, Gateway, GatewayState, LOCAL, NAT64_ROUTE, Network, Route,
    RouteOrigin, RouteTable, RouteTarget, Subnet, TargetKind,
};
pub(crate) use paths::End;
pub use paths::Reach;
use serde::{Deserialize, Serialize};

use crate::ids::{AllocationId, SubnetId, Zone};
use crate::quota::Usage;
use crate::request::AddressSelector;
use crate::time::Timestamp;

/// The alarms that exist, each with its reason if it is firing.
pub type Alarms = BTreeMap<String, Option<String>>;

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
    /// The network border group of each Local Zone and Wavelength Zone that matters.
    pub border_groups: BTreeMap<Zone, String>,
    /// Those in the subnets whose routes would change.
    pub public_ips: Vec<PublicIp>,
    /// All of the region's, where a record's values must be told from other people's IPs.
    pub elastic_ips: BTreeSet<Ipv4Addr>,
    /// In the same case: the public IPs that lead to something, whether elastic or auto-assigned.
    pub live_ips: BTreeSet<Ipv4Addr>,
    /// Of the subnets whose routes would change, those with a server or a function that has no public IP.
    pub needing_nat: BTreeSet<SubnetId>,
    /// The interfaces that an undo would put back in routes, and whose instance is not running.
    pub stopped_targets: BTreeSet<String>,
    /// The names of those addresses that would be released.
    pub reverse_dns: BTreeMap<AllocationId, String>,
    /// The addresses of the gateways that `egress-disable` deleted, each with its gateway's subnet. The latest is first.
    pub kept_addresses: Vec<(SubnetId, AllocationId)>,
    /// The targets that an undo would put back in routes, and that no longer exist.
    pub gone_targets: BTreeSet<String>,
    /// The stacks that own routes and associations, which carry no tags, by CloudFormation's id for each.
    pub untagged_owners: BTreeMap<String, crate::tags::Manager>,
    /// The ids of what stepback has made under another prefix, or with another ledger.
    pub made_elsewhere: BTreeSet<String>,
    pub dns_search: DnsSearch,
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

    pub(crate) fn addresses_on<'a>(&'a self, seat: &'a Seat) -> impl Iterator<Item = &'a Address> {
        self.addresses.iter().filter(|address| address.is_on(seat))
    }

    /// Whether this installation made the address or gateway that has these marks.
    pub(crate) fn made_here(&self, id: &str, marks: &crate::tags::Marks) -> bool {
        marks.made_by_stepback() && !self.made_elsewhere.contains(id)
    }

    /// The target or holder that has this interface.
    pub(crate) fn target_at(&self, seat: &Seat) -> Option<&Target> {
        self.targets.iter().find(|target| target.seat.as_ref().is_some_and(|own| own.interface == seat.interface))
    }

    /// The public IP that EC2 has lent `target`, and takes back for good when an address goes on `seat`.
    pub(crate) fn lent_ip(&self, target: &Target, seat: &Seat) -> Option<Ipv4Addr> {
        let is_bare = target.seat.as_ref().is_some_and(|own| own.is(seat)) && self.addresses_on(seat).next().is_none();
        target.public_ip.filter(|ip| is_bare && !self.addresses.iter().any(|address| address.ip == Some(*ip)))
    }

    /// Whether `route` leads nowhere for good. One to a stopped instance works again when that starts.
    pub(crate) fn is_dead_end(&self, route: &Route) -> bool {
        let may_wake = self.network.as_ref().is_some_and(|network| network.appliance(route.target.as_str()).is_some());
        (route.blackhole && !may_wake)
            || route.target.nat_gateway().is_some_and(|id| !self.gateway(id).is_some_and(Gateway::is_live))
    }
}
