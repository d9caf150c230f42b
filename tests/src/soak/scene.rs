//! What a seed makes happen.

use std::time::Duration;

use serde_json::{Value, json};
use stepback_sandbox::resources::Resources;
use stepback_sandbox::sample::*;
use stepback_sandbox::{Account, Fault, Trouble};

use crate::edits::{DEFAULT, route};
use crate::janitor::clean_up;
use crate::network_subjects::{delete, four_resources, move_to, two_tiers};
use crate::stacks::{ENVIRONMENT_TEMPLATE, join, leave};
use crate::stage::*;
use crate::{batch_subjects, drift, transactions};

pub enum Incident {
    Start(Value),
    Stop {
        workflow: String,
        id: String,
    },
    /// Of one of the executions that are running then.
    Abort {
        pick: usize,
    },
    OutsideWrite(fn(&mut Resources)),
}

pub struct Scene {
    pub lag: Duration,
    pub faults: Vec<Fault>,
    pub sends_status_events: bool,
    pub needs_batch: bool,
    /// In the order of their times.
    pub incidents: Vec<(Duration, Incident)>,
}

/// Every request below has something to do on it, and so has the janitor.
pub fn account() -> Account {
    on_stage_with(batch_account(), lagging(0), async |stage| {
        let batch = stage.simulation.with_account(|account| {
            account.quotas.extend([(ADDRESS_QUOTA.into(), 6)]);
            std::mem::take(&mut account.resources_mut().batch)
        });
        stage.deploy_environment(ENVIRONMENT_TEMPLATE, &[("ALBWorkloads", "web,api")]).await;
        stage.done(enable(&[APP_A])).await;
        stage.done(with(four_resources("old"), json!({ "expires": "1s" }))).await;
        pause(120).await;
        stage.simulation.with_account(|account| {
            account.resources_mut().batch = batch;
            account.clone()
        })
    })
}

/// Each with the writes that it is likely to make.
fn requests() -> Vec<(Value, &'static str)> {
    let attach = "ec2:AllocateAddress ec2:AssociateAddress route53:ChangeResourceRecordSets ec2:ReleaseAddress";
    let egress = "ec2:AllocateAddress ec2:CreateNatGateway ec2:CreateRoute ec2:DeleteRoute ec2:DeleteNatGateway";
    let network =
        "ec2:CreateVpc ec2:CreateSubnet ec2:CreateRouteTable ec2:AssociateRouteTable ec2:DeleteSubnet ec2:DeleteVpc";
    let routing = "ec2:AssociateRouteTable ec2:ReplaceRouteTableAssociation";
    let batch = "batch:CreateComputeEnvironment batch:UpdateJobQueue batch:UpdateComputeEnvironment batch:DeleteComputeEnvironment";
    let stack = "cloudformation:CreateChangeSet cloudformation:ExecuteChangeSet";
    let dns = json!({ "hosted_zone": "example.com", "record": "api.example.com" });
    let reroute = move_to(DATA_A, APP_A_TABLE);
    vec![
        (attach_web(), attach),
        (json!({ "workflow": "eip-attach", "address": IDLE_ADDRESS, "target": STANDBY }), attach),
        (json!({ "workflow": "eip-release", "address": IDLE_ADDRESS }), attach),
        (json!({ "workflow": "eip-release", "address": API_ADDRESS, "from": API, "dns": dns }), attach),
        (enable(&[APP_B, DATA_A]), egress),
        (with(disable(&[APP_A]), json!({ "release_addresses": true })), egress),
        (reroute.clone(), routing),
        (two_tiers("lab"), network),
        (delete("old"), network),
        (batch_subjects::add_group(2), batch),
        (batch_subjects::delete(), batch),
        (join("jobs", &["ALBWorkloads", "NATWorkloads"]), stack),
        (leave("api"), stack),
        (transactions::transaction(&[reroute, attach_web()]), attach),
        (transactions::three_steps(), egress),
    ]
}

const OUTSIDE_WRITES: [fn(&mut Resources); 3] = [
    |all| route(all, APP_B_TABLE, DEFAULT, "tgw-0c000000000000001"),
    drift::point_www_elsewhere,
    |all| all.addresses.retain(|id, address| id != IDLE_ADDRESS || address.association.is_some()),
];

impl Scene {
    pub fn of(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        // Most changes are short, so early times are likelier.
        let time = |random: &mut fastrand::Rng, longest: f64| Duration::from_secs_f64(random.f64().powi(2) * longest);
        let (mut faults, mut incidents, mut needs_batch) = (Vec::new(), Vec::new(), false);
        for number in 0..random.usize(2..=3) {
            let (request, writes) = random.choice(requests()).unwrap();
            let (workflow, id, at) =
                (request["workflow"].as_str().unwrap().to_owned(), format!("c{number}"), time(&mut random, 40.0));
            let trouble =
                random.choice([Trouble::LoseReply, Trouble::Error, Trouble::Throttle, Trouble::Deny]).unwrap();
            faults.push(Fault::once(
                random.choice(writes.split(' ').collect::<Vec<_>>()).unwrap(),
                trouble,
                random.u32(1..=2),
            ));
            needs_batch |= workflow.starts_with("batch");
            incidents.push((at, Incident::Start(with(request, json!({ "id": id })))));
            match random.u8(..6) {
                0 => incidents.push((at + time(&mut random, 120.0), Incident::Stop { workflow, id })),
                1 => incidents.push((at + time(&mut random, 120.0), Incident::Abort { pick: random.usize(..6) })),
                _ => {}
            }
        }
        let of_ledger = random.choice(["dynamodb:PutItem", "dynamodb:TransactWriteItems"]).unwrap();
        faults.push(Fault::once(of_ledger, Trouble::LoseReply, random.u32(1..12)));
        if random.bool() {
            incidents.push((time(&mut random, 60.0), Incident::Start(clean_up(json!({})))));
        }
        if random.u8(..3) == 0 {
            incidents.push((time(&mut random, 150.0), Incident::OutsideWrite(random.choice(OUTSIDE_WRITES).unwrap())));
        }
        incidents.sort_by_key(|(at, _)| *at);
        Self {
            lag: Duration::from_secs(random.u64(..28)),
            faults,
            sends_status_events: random.bool(),
            needs_batch,
            incidents,
        }
    }
}
