//! Hand-built facts, and short ways to plan against them.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use serde_json::json;
use stepback_model::error::Error;
use stepback_model::facts::{
    Address, DEFAULT_ROUTE, Facts, Gateway, GatewayState, Holder, InstanceState, Placement, Reach, Route, RouteOrigin,
    RouteTable, Seat, Subnet, Target,
};
use stepback_model::plan::{Jobs, Plan};
use stepback_model::planner;
use stepback_model::quota::{Quota, Usage};
use stepback_model::request::Request;
use stepback_model::tags::Marks;

pub const VPC: &str = "vpc-00000001";

#[track_caller]
pub fn request(text: &str) -> Request {
    Request::from_bytes(text.as_bytes()).expect("a valid request")
}

/// Also checks what holds for every plan.
#[track_caller]
pub fn planned(text: &str, facts: &Facts) -> Plan {
    let facts = serde_json::from_value(json!(facts)).expect("facts that read back");
    let plan = planner::plan(&request(text), &facts, setting(&[])).expect("a plan");
    assert_eq!(serde_json::from_value::<Plan>(json!(plan)).expect("a plan that reads back"), plan);
    assert_eq!(serde_json::from_value::<Jobs>(json!(plan.jobs())).expect("jobs that read back"), plan.jobs());
    let mut keys = BTreeSet::new();
    for step in &plan.steps {
        assert!(step.needs.iter().all(|need| keys.contains(need)), "{} needs a later step", step.key());
        assert!(
            step.undo.iter().chain([&step.task]).all(|task| keys.insert(&task.key)),
            "{} is there twice",
            step.key()
        );
    }
    assert!(plan.steps.is_sorted_by_key(|step| step.irreversible), "irreversible steps come last");
    plan
}

#[track_caller]
pub fn refused(text: &str, facts: &Facts) -> Vec<Error> {
    planner::plan(&request(text), facts, setting(&[])).expect_err("a refusal")
}

pub fn codes(reasons: &[Error]) -> Vec<&str> {
    reasons.iter().map(|reason| reason.code.as_str()).collect()
}

/// Each step's key, with the states that undo it after a `<`.
pub fn steps(plan: &Plan) -> Vec<String> {
    let undos = |step: &stepback_model::plan::Step| {
        step.undo.iter().map(|undo| format!(" < {}", undo.key.state())).collect::<String>()
    };
    plan.steps.iter().map(|step| format!("{}{}", step.key(), undos(step))).collect()
}

/// The undos that the first job of `state` waits for.
pub fn awaited_by(plan: &Plan, state: &str) -> Vec<String> {
    plan.jobs()[state][0].after.iter().map(|prerequisite| prerequisite.undo.to_string()).collect()
}

#[track_caller]
pub fn assert_warns(plan: &Plan, words: &str) {
    assert!(plan.warnings.iter().any(|warning| warning.contains(words)), "{:?} lacks `{words}`", plan.warnings);
}

pub fn ours() -> Marks {
    Marks { change: Some("earlier".into()), ..Marks::default() }
}

pub fn usage(quota: Quota, used: u32, limit: u32) -> Usage {
    Usage { quota, limit: Some(limit), used, made_by: Vec::new() }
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

pub fn setting(reservations: &[stepback_model::quota::Reservation]) -> planner::Setting<'_> {
    planner::Setting {
        account: "123456789012",
        region: "eu-west-1",
        now: Default::default(),
        engine: stepback_model::report::Engine::Direct,
        reservations,
    }
}
