//! One run, and what it did, as the call log and the account show it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stepback_local::{Run, Runner, Simulation};
use stepback_model::place::DEFAULT_PREFIX;
use stepback_model::report::{Outcome, Report};
use stepback_rehearsal::{ledger_of, report_of};
use stepback_sandbox::resources::Resources;
use stepback_sandbox::{Call, Conditions, Fault, Trouble};
use stepback_statemachines::distribution;
use stepback_statemachines::janitor::{REPORT, Row, Verdict};

use crate::Result;
use crate::account::{self, Estate};
use crate::meter::{Meter, Usage};

const PAGE_SIZE: usize = 1000;
/// EC2's own limit for route tables.
const TABLES_PER_PAGE: usize = 100;
const LAG: Duration = Duration::from_secs(3);
/// The log holds every version of the account, so it is emptied this often.
const BETWEEN_DRAINS: Duration = Duration::from_millis(100);
/// Faults are drawn for this many reads, which is far more than a survey makes.
const READS_WITH_FAULTS: u32 = 2000;

/// Reads that were answered, and any call that was throttled.
#[derive(Default, Serialize, Deserialize)]
pub struct Calls {
    pub survey_ec2: usize,
    pub reverse_dns: usize,
    pub survey_batch: usize,
    pub survey_tags: usize,
    pub deletions: usize,
    pub ledger: usize,
    pub throttled: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Figures {
    pub resources: usize,
    pub allowed: usize,
    pub pages: usize,
    pub calls: Calls,
    pub usage: Usage,
    pub simulated_seconds: i64,
    pub largest_payload_bytes: usize,
    pub most_events: usize,
    pub remaining: usize,
    pub kept: usize,
    pub gone: BTreeSet<String>,
    /// What should have gone, and has not.
    pub survivors: Vec<String>,
    /// What should have stayed as it was, and has not.
    pub touched: Vec<String>,
    pub misjudged: Vec<String>,
}

impl Calls {
    fn count(&mut self, call: &Call, janitor: &Run) {
        let code = call.error.as_deref().unwrap_or_default();
        let is_janitors = call.caller.session == janitor.start.execution_arn;
        *match call.action.split(':').next() {
            _ if ["RequestLimitExceeded", "Throttl", "TooManyRequests"].iter().any(|word| code.contains(word)) => {
                &mut self.throttled
            }
            _ if call.is_write => return,
            Some("dynamodb") => &mut self.ledger,
            _ if is_janitors && call.action == "ec2:DescribeAddressesAttribute" => &mut self.reverse_dns,
            Some("ec2") if is_janitors => &mut self.survey_ec2,
            Some("tag") => &mut self.survey_tags,
            _ if is_janitors => &mut self.survey_batch,
            _ => &mut self.deletions,
        } += 1;
    }
}

/// A fifth of the reads, drawn by chance.
fn throttling() -> Vec<Fault> {
    let mut random = fastrand::Rng::with_seed(5);
    let reads = ["ec2:Describe*", "batch:Describe*", "batch:ListJobs", "ecs:Describe*"];
    let all = reads.iter().flat_map(|read| (1..=READS_WITH_FAULTS).map(move |call| (read, call)));
    all.filter(|_| random.u8(..5) == 0).map(|(read, call)| Fault::once(read, Trouble::Throttle, call)).collect()
}

fn start(runner: &Rc<Runner>, name: &str, mut request: Value) -> Result<Rc<Run>> {
    request["id"] = json!(name);
    let machine = runner.place.state_machine_arn(request["workflow"].as_str().unwrap_or_default());
    Ok(runner.start(&machine, name, request)?)
}

async fn ending(run: &Run, outcome: Outcome) -> Result<Report> {
    let ending = run.ended().await;
    let report = report_of(ending.clone()).filter(|report| report.outcome == outcome);
    Ok(report.ok_or_else(|| format!("`{}` did not end `{outcome}`: {ending:?}", run.start.name))?)
}

/// Leaves a change stuck, so that an expired network is held by it. Gives that VPC.
async fn hold_a_network(simulation: &Simulation, runner: &Rc<Runner>) -> Result<String> {
    simulation.sandbox().set_faults([Fault::always("ec2:AssociateRouteTable", Trouble::Deny)]);
    let report = ending(&*start(runner, "held", account::held_network())?, Outcome::Stuck).await?;
    tokio::time::sleep(LAG * 2).await;
    simulation.sandbox().take_log();
    let vpc = report.left.into_iter().map(|effect| effect.property.id).find(|id| id.starts_with("vpc-"));
    Ok(vpc.ok_or("the stuck change has left no VPC")?)
}

pub async fn measure(size: usize, allowed: usize) -> Result<Figures> {
    let Estate { account, mut doomed, mut kept } = account::build(size)?;
    let simulation = distribution().simulate(account, Conditions { seed: 0, lag: LAG, page_size: PAGE_SIZE });
    let runner = distribution().runner(&simulation, DEFAULT_PREFIX);
    kept.insert(hold_a_network(&simulation, &runner).await?, "held by change");
    doomed.retain(|_| allowed > 0);
    let (before, mut calls) = (simulation.resources(), Calls::default());

    simulation.sandbox().set_faults(throttling());
    let meter = Meter::start(&simulation)?;
    let janitor = start(&runner, "run", account::request(allowed))?;
    let mut is_surveying = true;
    while runner.runs().iter().any(|run| run.result().is_none()) {
        tokio::time::sleep(BETWEEN_DRAINS).await;
        let mut sandbox = simulation.sandbox();
        sandbox.take_log().iter().for_each(|call| calls.count(call, &janitor));
        // From then on the janitor reads no more, and its deletions meet only the sandbox's own buckets.
        if is_surveying && janitor.history().iter().any(|event| event.details["name"] == "Judge") {
            sandbox.set_faults([]);
            is_surveying = false;
        }
    }
    let usage = meter.stop()?;

    let report = ending(&janitor, Outcome::Done).await?;
    let rows: Vec<Row> = ledger_of(&simulation).list(&"run".into(), REPORT).await?;
    let with = |verdict| rows.iter().filter(move |row| row.verdict == verdict);
    let reasons: BTreeMap<_, _> = with(Verdict::Kept).map(|row| (&row.id, &row.reason)).collect();
    kept.retain(|id, why| !reasons.get(id).is_some_and(|reason| reason.contains(*why)));
    let (old, new) = (fields_by_id(&before), fields_by_id(&simulation.resources()));
    let ids: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    let runs = runner.runs();
    let with_reason = |id: &String| match rows.iter().find(|row| row.id == *id) {
        Some(row) => format!("{id} ({}: {})", row.verdict, row.reason),
        None => id.clone(),
    };
    Ok(Figures {
        resources: old.len(),
        allowed,
        pages: pages(&before),
        calls,
        usage,
        simulated_seconds: report.ended_at.duration_since(report.started_at).as_secs(),
        largest_payload_bytes: runs.iter().map(|run| largest_payload_bytes(run)).max().unwrap_or(0),
        most_events: runs.iter().map(|run| run.history().len()).max().unwrap_or(0),
        remaining: with(Verdict::Remaining).count(),
        kept: reasons.len(),
        gone: old.keys().filter(|id| !new.contains_key(*id)).cloned().collect(),
        survivors: doomed.iter().filter(|id| new.contains_key(*id)).map(with_reason).collect(),
        touched: ids.into_iter().filter(|id| !doomed.contains(*id) && old.get(*id) != new.get(*id)).cloned().collect(),
        misjudged: kept.iter().map(|(id, why)| format!("{id}, not `{why}` but {:?}", reasons.get(id))).collect(),
    })
}

fn largest_payload_bytes(run: &Run) -> usize {
    let history = run.history();
    let fields = history.iter().filter_map(|event| event.details.as_object()).flat_map(|details| details.values());
    fields.filter_map(Value::as_str).map(str::len).max().unwrap_or(0)
}

/// Every field of every resource, by id, without those that are only still listed.
fn fields_by_id(all: &Resources) -> BTreeMap<String, Value> {
    let mut ec2 = json!(all);
    let batch = ec2["batch"].take();
    let kinds = ec2.as_object().into_iter().flat_map(|kinds| kinds.values());
    let resources = kinds.chain([&batch["environments"], &batch["queues"]]).filter_map(Value::as_object).flatten();
    let there = resources.filter(|(_, one)| one["state"] != "deleted" && one["life"]["status"] != "DELETED");
    there.map(|(id, one)| (id.clone(), one.clone())).collect()
}

/// How many calls it takes to list EC2 once.
fn pages(all: &Resources) -> usize {
    let paged = [
        all.vpcs.len(),
        all.subnets.len(),
        all.internet_gateways.len(),
        all.security_groups.len(),
        all.network_acls.len(),
        all.nat_gateways.len(),
        all.interfaces.len(),
        all.endpoints.len(),
        all.peerings.len(),
        all.egress_only_gateways.len(),
        all.carrier_gateways.len(),
        all.local_gateway_associations.len(),
    ];
    // Addresses and VPN gateways come in one reply each, and so do the associations of security groups, which these accounts lack.
    let unpaged = 3;
    paged.iter().map(|count| count.div_ceil(PAGE_SIZE).max(1)).sum::<usize>()
        + all.route_tables.len().div_ceil(TABLES_PER_PAGE)
        + unpaged
}
