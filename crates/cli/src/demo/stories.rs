//! What each story is about.

use std::time::Duration;

use serde_json::{Value, json};
use stepback_model::report::Outcome;
use stepback_model::time::Seconds;
use stepback_sandbox::{Account, Alarm, AlarmState, Fault, Trouble, sample};

use super::plot::Plot;
use crate::options::SandboxOptions;
use crate::render::account::Part;

pub struct Story {
    pub name: &'static str,
    pub premise: &'static str,
    /// Alters the sample account.
    pub prepare: fn(&mut Account),
    /// The requests that have been run before it begins.
    pub earlier: Vec<Value>,
    pub request: Value,
    pub sandbox: SandboxOptions,
    pub plot: Plot,
    pub shows: &'static [Part],
    pub ends: Outcome,
}

impl Story {
    fn new(name: &'static str, premise: &'static str, request: Value, ends: Outcome) -> Self {
        Self {
            name,
            premise,
            prepare: |_| {},
            earlier: Vec::new(),
            request,
            sandbox: SandboxOptions::default(),
            plot: Plot::Alone,
            shows: &[Part::Addresses, Part::Gateways],
            ends,
        }
    }
}

pub fn all() -> Vec<Story> {
    vec![lag(), quota(), rollback(), failover(), recovery(), batch(), network(), transaction()]
}

fn egress() -> Value {
    json!({ "workflow": "egress-enable", "subnet_ids": [sample::APP_A, sample::APP_B] })
}

fn lag() -> Story {
    let premise = "The reply to AllocateAddress is lost, and EC2 takes 20 s to show the new address.";
    let dns = json!({ "hosted_zone": "example.com", "record": "www.example.com" });
    let request = json!({ "workflow": "eip-attach", "name": "web", "target": sample::WEB, "dns": dns });
    let faults = vec![Fault::once("ec2:AllocateAddress", Trouble::LoseReply, 1)];
    Story {
        sandbox: SandboxOptions { lag: Some(Seconds(20)), faults, ..SandboxOptions::default() },
        shows: &[Part::Addresses, Part::Records],
        ..Story::new("lag", premise, request, Outcome::Done)
    }
}

fn quota() -> Story {
    let premise = "Two NAT gateways need two addresses, and the quota has room for one.";
    Story {
        prepare: |account| account.quotas.extend([(sample::ADDRESS_QUOTA.into(), 3)]),
        ..Story::new("quota", premise, egress(), Outcome::Refused)
    }
}

fn rollback() -> Story {
    let premise = "Two gateways are up and one route is switched, when a policy denies the second.";
    Story {
        sandbox: SandboxOptions {
            faults: vec![Fault::once("ec2:CreateRoute", Trouble::Deny, 2)],
            ..SandboxOptions::default()
        },
        shows: &[Part::Addresses, Part::Gateways, Part::Subnets],
        ..Story::new("rollback", premise, egress(), Outcome::RolledBack)
    }
}

fn failover() -> Story {
    let premise = "The API is down, and its address fails over. But the standby is no better, so the alarm stays on.";
    let request = json!({
        "workflow": "eip-attach", "address": sample::API_IP, "from": sample::API, "target": sample::STANDBY,
        "verify": [{ "alarm_ok": sample::API_ALARM, "within": "2m" }],
    });
    Story {
        prepare: |account| {
            let firing = Alarm { is_composite: false, states: vec![(account.clock, AlarmState::Alarm)] };
            account.alarms.insert(sample::API_ALARM.into(), firing);
        },
        shows: &[Part::Addresses],
        ..Story::new("failover", premise, request, Outcome::RolledBack)
    }
}

fn recovery() -> Story {
    let premise = "Somebody stops the execution while its gateways are pending, so no Catch runs.";
    Story {
        plot: Plot::Stopped { after: Duration::from_secs(40) },
        ..Story::new("recovery", premise, egress(), Outcome::RolledBack)
    }
}

fn batch() -> Story {
    let premise = "A compute environment needs one more security group, while jobs run and more keep coming.";
    let set = json!({ "security_group_ids": [sample::SECURITY_GROUP, "sg-0c000000000000002"] });
    let request = json!({ "workflow": "batch-replace", "compute_environment": sample::ENVIRONMENT, "set": set });
    Story { shows: &[Part::Environments, Part::Queues], ..Story::new("batch", premise, request, Outcome::Done) }
}

fn network() -> Story {
    let premise = "A test's network is built while reads lag by 25 s. It expires halfway, and the janitor is deleting.";
    let create = |name: &str, block: &str| {
        let subnet = json!({ "name": "private", "cidr": format!("{block}.1.0/24"), "availability_zone": "us-east-1a" });
        json!({
            "workflow": "network-create", "name": name, "cidr": format!("{block}.0.0/16"), "subnets": [subnet],
            "expires": "10s",
        })
    };
    let janitor = json!({ "workflow": "janitor", "id": "sweep", "mode": "delete", "grace": "0s" });
    Story {
        earlier: vec![create("last-test", "10.10")],
        sandbox: SandboxOptions { lag: Some(Seconds(25)), ..SandboxOptions::default() },
        plot: Plot::Beside { request: janitor, after: Duration::from_secs(30) },
        shows: &[Part::Vpcs, Part::Subnets],
        ..Story::new("network", premise, create("this-test", "10.20"), Outcome::Done)
    }
}

fn transaction() -> Story {
    let premise = "A network, its egress and an address are one change, and a policy denies the last write of all.";
    let subnet = |name: &str, block: u8| json!({ "name": name, "cidr": format!("10.30.{block}.0/24"), "availability_zone": "us-east-1a", "public": name == "public" });
    let subnets = [subnet("public", 0), subnet("private", 1)];
    let dns = json!({ "hosted_zone": "example.com", "record": "preview.example.com" });
    let steps = json!([
        { "step": "network", "workflow": "network-create", "name": "preview", "cidr": "10.30.0.0/16", "subnets": subnets },
        { "step": "egress", "workflow": "egress-enable", "subnet_ids": ["${network.subnets.private}"] },
        { "step": "address", "workflow": "eip-attach", "name": "preview", "target": sample::WEB, "dns": dns },
    ]);
    let faults = vec![Fault::once("route53:ChangeResourceRecordSets", Trouble::Deny, 1)];
    Story {
        sandbox: SandboxOptions { faults, ..SandboxOptions::default() },
        shows: &[Part::Vpcs, Part::Addresses, Part::Gateways],
        ..Story::new("transaction", premise, json!({ "workflow": "transaction", "steps": steps }), Outcome::RolledBack)
    }
}
