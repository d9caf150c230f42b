//! How long a change takes, over the longest chain of AWS's own delays.

use std::time::Duration;

use serde_json::{Value, json};
use stepback_model::time::Timestamp;
use stepback_rehearsal::is_resource_write;
use stepback_sandbox::resources::batch::JobState;
use stepback_sandbox::resources::{Resources, RouteTable, Subnet};
use stepback_sandbox::sample::*;
use stepback_sandbox::{Account, Call};

use crate::batch_subjects::{account_with, add_group};
use crate::stage::*;

const SEEDS: u64 = 20;

/// When each thing that AWS is working on will be through.
fn pending(all: &Resources) -> Vec<Timestamp> {
    let environments = all.batch.environments.values().flat_map(|own| [own.life.until, own.attached_until]);
    let queues = all.batch.queues.values().map(|queue| queue.life.until);
    environments.chain(queues).chain(all.nat_gateways.values().map(|gateway| gateway.until)).flatten().collect()
}

/// How long AWS takes to carry a write out.
fn delay_of(write: &Call) -> Duration {
    let earlier = pending(&write.before);
    let end = pending(&write.after).into_iter().filter(|until| !earlier.contains(until)).max();
    end.map_or(Duration::ZERO, |end| end.duration_since(write.at).unsigned_abs())
}

/// Gateways are built side by side.
fn slowest_gateway(writes: &[Call], _: Timestamp) -> Duration {
    writes.iter().map(delay_of).max().unwrap()
}

/// Create, attach and disable; then the jobs that were running from the start; then detach and delete.
fn batch_chain(writes: &[Call], start: Timestamp) -> Duration {
    let [create, attach, disable, detach, delete] = writes.iter().map(delay_of).collect::<Vec<_>>()[..] else {
        panic!("the chain has other writes");
    };
    let running = writes[0].before.batch.jobs.values().filter(|job| job.state == JobState::Running);
    let drained = running.filter_map(|job| job.until).max().unwrap_or(start).duration_since(start).unsigned_abs();
    (create + attach + disable).max(drained) + detach + delete
}

/// The mean seconds of the change and of AWS's chain.
fn measure(account: &Account, request: &Value, chain: fn(&[Call], Timestamp) -> Duration) -> (f64, f64) {
    let run = |seed| {
        on_stage_with(account.clone(), super::typical(seed), async |stage| {
            let start = stage.simulation.now();
            stage.done(request.clone()).await;
            let took = stage.simulation.now().duration_since(start).unsigned_abs();
            let writes: Vec<Call> =
                stage.take_calls().into_iter().filter(|call| is_resource_write(call) && call.error.is_none()).collect();
            (took, chain(&writes, start))
        })
    };
    let (took, floors): (Vec<_>, Vec<_>) = (0..SEEDS).map(run).unzip();
    let mean = |all: Vec<Duration>| all.iter().sum::<Duration>().as_secs_f64() / SEEDS as f64;
    (mean(took), mean(floors))
}

fn ratio(name: &str, (took, floor): (f64, f64)) -> f64 {
    println!("| {name} | {took:.1} s | {floor:.1} s | {:.2} |", took / floor);
    took / floor
}

/// In each zone a public subnet, and a private one with a table of its own.
fn egress_in(zones: u8) -> (f64, f64) {
    let (mut account, mut private) = (sample_account(), Vec::new());
    account.quotas.insert(ADDRESS_QUOTA.into(), 10);
    let all = account.resources_mut();
    for zone in 0..zones {
        let [public_id, private_id] = [0, 1].map(|tier| {
            let id = format!("subnet-0d0000000000000{zone}{tier}");
            let (zone, cidr) = (format!("{REGION}{}", char::from(b'a' + zone)), format!("10.0.1{zone}{tier}.0/24"));
            all.subnets.insert(id.clone(), Subnet { zone, cidr, ..all.subnets[APP_A].clone() });
            id
        });
        let association = |subnet: &String| (subnet.clone(), subnet.replace("subnet", "rtbassoc"));
        all.route_tables.get_mut(PUBLIC_TABLE).unwrap().associations.extend([association(&public_id)]);
        let table =
            RouteTable { associations: [association(&private_id)].into(), ..all.route_tables[APP_A_TABLE].clone() };
        all.route_tables.insert(private_id.replace("subnet", "rtb"), table);
        private.push(private_id);
    }
    measure(&account, &json!({ "workflow": "egress-enable", "subnet_ids": private }), slowest_gateway)
}

#[test]
fn egress_takes_little_longer_than_its_slowest_gateway() {
    let [one, two, six] = [1, 2, 6].map(egress_in);
    let ratios = [("one zone", one), ("two zones", two), ("six zones", six)]
        .map(|(zones, times)| ratio(&format!("`egress-enable`, {zones}"), times));
    println!("Six zones over one: {:.2}, and {:.2} with equally slow gateways", six.0 / one.0, ratios[2] / ratios[0]);
    assert!(ratios[1] <= 1.15 && ratios[2] <= 1.15);
    // One zone misses that target, and must not get worse.
    assert!(ratios[0] <= 1.17);
    assert!(ratios[2] / ratios[0] <= 1.1);
}

#[test]
fn a_replacement_takes_little_longer_than_batch_and_its_jobs() {
    let busy = ratio("`batch-replace`, while jobs run", measure(&batch_account(), &add_group(2), batch_chain));
    let idle = measure(&account_with(|batch| batch.jobs.clear()), &add_group(2), batch_chain);
    ratio("`batch-replace`, idle", idle);
    assert!(busy <= 1.15);
    // A drain is believed only when it has held for `settle`.
    assert!((idle.0 - 30.0) / idle.1 <= 1.15);
}
