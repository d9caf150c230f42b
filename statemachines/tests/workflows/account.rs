//! Hand-built facts about EC2.

use std::net::Ipv4Addr;

use stepback_ec2::Quota;
use stepback_ec2::facts::{
    Address, DEFAULT_ROUTE, Facts, Gateway, GatewayState, Holder, InstanceState, Placement, Reach, Route, RouteOrigin,
    RouteTable, Seat, Subnet, Target,
};
use stepback_model::quota::Usage;
use stepback_model::tags::Marks;

pub const VPC: &str = "vpc-00000001";

pub fn ours() -> Marks {
    Marks { change: Some("earlier".into()), ..Marks::default() }
}

pub fn usage(quota: Quota, used: u32, limit: u32) -> Usage {
    Usage { limit: Some(limit), used, ..Usage::unread(quota.into()) }
}

/// `eipalloc-0000000n`, which is `203.0.113.n`, idle, and not stepback's.
pub fn address(n: u8) -> Address {
    Address {
        id: format!("eipalloc-{n:08}").as_str().into(),
        ip: Some(Ipv4Addr::new(203, 0, 113, n)),
        holder: None,
        association: None,
        border_group: None,
        counts_against_quota: true,
        console_name: None,
        egress: None,
        marks: Marks::default(),
    }
}

fn seat(n: u8) -> Seat {
    Seat {
        interface: format!("eni-{n:08}").as_str().into(),
        instance: Some(format!("i-{n:08}").as_str().into()),
        private_ip: Some(format!("10.0.0.{n}")),
    }
}

pub fn seated(address: Address, instance: u8) -> Address {
    Address { holder: Some(Holder::Seat(seat(instance))), ..address }
}

/// `i-0000000n`, running.
pub fn instance(n: u8) -> Target {
    Target {
        names: Default::default(),
        id: format!("i-{n:08}").parse().expect("an id"),
        seat: Some(seat(n)),
        has_one_interface: true,
        state: Some(InstanceState::Running),
        vpc: Some(VPC.into()),
        has_internet_gateway: true,
        public_ip: None,
        service: None,
        placement: Placement {
            is_attached: true,
            reach: Reach::Everybody,
            private_ips: vec![format!("10.0.0.{n}")],
            ..Placement::default()
        },
    }
}

pub fn subnet(id: &str, zone: &str) -> Subnet {
    Subnet {
        id: id.into(),
        vpc: VPC.into(),
        zone: zone.into(),
        has_free_ip: true,
        cidr: None,
        is_pending: false,
        has_dns64: false,
        firewall: Default::default(),
        marks: Marks::default(),
    }
}

pub fn route(destination: &str, target: &str) -> Route {
    Route { destination: destination.into(), target: target.into(), origin: RouteOrigin::Created, blackhole: false }
}

pub fn table(id: &str, subnets: &[&str], exit: Option<&str>) -> RouteTable {
    let local = Route { origin: RouteOrigin::Table, ..route("10.0.0.0/16", "local") };
    RouteTable {
        id: id.into(),
        main: id == "rtb-main",
        subnets: subnets.iter().map(|id| ((*id).into(), format!("rtbassoc-{id}"))).collect(),
        serves_gateway: false,
        propagating: Vec::new(),
        failover_agent: None,
        routes: [local].into_iter().chain(exit.map(|exit| route(DEFAULT_ROUTE, exit))).collect(),
        marks: Marks::default(),
    }
}

/// `nat-1`, made by stepback, available, and with `address(1)`.
pub fn gateway(subnet: &str) -> Gateway {
    Gateway {
        id: "nat-1".into(),
        vpc: Some(VPC.into()),
        subnet: Some(subnet.into()),
        state: GatewayState::Available,
        addresses: vec![address(1).id],
        interfaces: Vec::new(),
        failure: None,
        marks: ours(),
    }
}

/// An edit of some facts.
pub type Edit = fn(&mut Facts);

pub fn edited(mut facts: Facts, edit: Edit) -> Facts {
    edit(&mut facts);
    facts
}
