//! The simulated account.

use stepback_cloudformation::Parameters;
use stepback_ec2::facts::DEFAULT_ROUTE;
use stepback_ec2::ids::EgressMark;
use stepback_model::tags::{self, ExpiresBy, ManagedTags, Marks};
use stepback_model::time::Timestamp;
use stepback_sandbox::resources::Resources;
use stepback_sandbox::resources::batch::{Batch, JobState};
use stepback_sandbox::resources::stacks::{Stack, StackStatus};
use stepback_sandbox::{Account, sample};

use super::section;
use crate::terminal::table;

#[derive(Clone, Copy)]
pub enum Part {
    Instances,
    Addresses,
    Records,
    Gateways,
    Vpcs,
    Subnets,
    Environments,
    Queues,
    Stacks,
}

impl Part {
    pub const ALL: [Self; 9] = [
        Self::Instances,
        Self::Addresses,
        Self::Records,
        Self::Gateways,
        Self::Vpcs,
        Self::Subnets,
        Self::Environments,
        Self::Queues,
        Self::Stacks,
    ];
}

pub fn whereabouts(account: &Account) -> String {
    format!("account {} in {}, engine sandbox", account.id, account.region)
}

pub fn lines(account: &Account, parts: &[Part]) -> Vec<String> {
    let all = &*account.resources;
    let limit = account
        .quotas
        .get(sample::ADDRESS_QUOTA)
        .map_or(String::new(), |limit| format!(" ({} of {limit})", all.addresses.len()));
    let lines_of = |part: &Part| {
        let (heading, rows) = match part {
            Part::Instances => ("Instances".to_owned(), instances(all)),
            Part::Addresses => (format!("Elastic IPs{limit}"), addresses(all)),
            Part::Records => ("DNS records".to_owned(), records(all)),
            Part::Gateways => ("NAT gateways".to_owned(), gateways(all)),
            Part::Environments => ("Compute environments".to_owned(), environments(&all.batch)),
            Part::Queues => ("Job queues".to_owned(), queues(&all.batch)),
            Part::Stacks => return section("Stacks", stacks(all)),
            Part::Vpcs => ("VPCs".to_owned(), vpcs(all, account.clock)),
            Part::Subnets => ("Subnets".to_owned(), subnets(all)),
        };
        section(&heading, if rows.is_empty() { vec!["none".to_owned()] } else { table("", &rows) })
    };
    parts.iter().flat_map(lines_of).collect()
}

fn name(all: &Resources, id: &str) -> String {
    let tag = |key: &str| all.tags(id)?.get(key).cloned();
    tag(tags::NAME).or(tag("Name")).or(tag(EgressMark::TAG).map(|_| "egress".to_owned())).unwrap_or("-".to_owned())
}

fn instances(all: &Resources) -> Vec<Vec<String>> {
    let row = |id: &String| {
        let ip = all.interfaces_of(id).find_map(|(id, interface)| {
            all.address_on(id)
                .map(|(_, address)| address.ip.clone())
                .or(interface.auto_public_ip.as_ref().map(|ip| format!("{ip} (auto-assigned)")))
        });
        vec![id.clone(), name(all, id), ip.unwrap_or("no public IP".to_owned())]
    };
    all.instances.keys().map(row).collect()
}

fn addresses(all: &Resources) -> Vec<Vec<String>> {
    let rows = all.addresses.iter().map(|(id, address)| {
        vec![
            id.clone(),
            name(all, id),
            address.ip.clone(),
            all.holder(address).map_or("idle".to_owned(), |holder| format!("on {holder}")),
        ]
    });
    rows.collect()
}

fn records(all: &Resources) -> Vec<Vec<String>> {
    let sets = all.hosted_zones.values().flat_map(|zone| &zone.records);
    sets.map(|set| {
        vec![
            set.name.clone(),
            set.r#type.clone(),
            format!("TTL {}", set.ttl),
            Vec::from_iter(set.values.clone()).join(", "),
        ]
    })
    .collect()
}

fn gateways(all: &Resources) -> Vec<Vec<String>> {
    let standing = all.nat_gateways.iter().filter(|(_, gateway)| !gateway.is_gone());
    standing
        .map(|(id, gateway)| vec![id.clone(), gateway.state.to_string(), format!("in {}", name(all, &gateway.subnet))])
        .collect()
}

fn vpcs(all: &Resources, now: Timestamp) -> Vec<Vec<String>> {
    let rows = all.vpcs.iter().map(|(id, vpc)| {
        let tags = vpc.tags.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let expiry = Marks::read(tags, &ManagedTags::parse("")).expires_by().map_or("no expiry".to_owned(), |tag| {
            ExpiresBy::read(&tag).passed(now).map_or_else(|reason| reason, |time| format!("expired at {time:.0}"))
        });
        vec![id.clone(), name(all, id), vpc.cidr.clone(), expiry]
    });
    rows.collect()
}

fn subnets(all: &Resources) -> Vec<Vec<String>> {
    let rows = all.subnets.iter().filter_map(|(id, subnet)| {
        let (table_id, table) = all.table_of(id)?;
        let exit = table.routes.get(DEFAULT_ROUTE).map_or("no way out".to_owned(), |target| format!("out by {target}"));
        let vpc = Some(name(all, &subnet.vpc)).filter(|name| name != "-").unwrap_or(subnet.vpc.clone());
        Some(vec![id.clone(), name(all, id), format!("in {vpc}"), subnet.zone.clone(), table_id.clone(), exit])
    });
    rows.collect()
}

fn environments(batch: &Batch) -> Vec<Vec<String>> {
    let rows =
        batch.environments.iter().filter(|(_, environment)| environment.life.is_there()).map(|(name, environment)| {
            let (life, resources) = (&environment.life, &environment.definition["computeResources"]);
            let groups: Vec<&str> =
                resources["securityGroupIds"].as_array().into_iter().flatten().filter_map(|id| id.as_str()).collect();
            vec![
                name.clone(),
                life.state().to_owned(),
                life.status.to_string(),
                format!("up to {} vCPUs", resources["maxvCpus"]),
                groups.join(", "),
            ]
        });
    rows.collect()
}

fn queues(batch: &Batch) -> Vec<Vec<String>> {
    use JobState::*;
    let rows = batch.queues.iter().filter(|(_, queue)| queue.life.is_there()).map(|(name, queue)| {
        let count = |state| batch.jobs.values().filter(|job| job.queue == *name && job.state == state).count();
        let jobs = [Runnable, Running, Succeeded, Failed, Killed, Rejected].map(|state| (count(state), state));
        let jobs: Vec<String> = jobs
            .iter()
            .filter(|(count, state)| *count > 0 || matches!(state, Killed | Rejected))
            .map(|(count, state)| format!("{count} {state}"))
            .collect();
        let order: Vec<String> =
            queue.order.iter().map(|(number, environment)| format!("{number}:{environment}")).collect();
        vec![name.clone(), queue.life.state().to_owned(), order.join(", "), format!("jobs: {}", jobs.join(", "))]
    });
    rows.collect()
}

fn stacks(all: &Resources) -> Vec<String> {
    let live = all.stacks.values().filter(|stack| stack.status != StackStatus::DeleteComplete);
    let lines: Vec<String> = live.flat_map(stack).collect();
    if lines.is_empty() { vec!["none".to_owned()] } else { lines }
}

fn stack(stack: &Stack) -> Vec<String> {
    let version = stack.settings.template.document()["Metadata"]["Version"].as_str().unwrap_or_default();
    let lists = stack.settings.parameters.iter().filter(|(name, _)| Parameters::is_list(name));
    let lists = lists.map(|(name, list)| vec![name.clone(), if list.is_empty() { "-" } else { list }.to_owned()]);
    let resources = stack.resources.iter().map(|(name, resource)| vec![name.clone(), resource.physical_id.clone()]);
    let heading = format!("{}  {}  {version}", stack.name, stack.status);
    [vec![heading], table("  list      ", &Vec::from_iter(lists)), table("  resource  ", &Vec::from_iter(resources))]
        .concat()
}
