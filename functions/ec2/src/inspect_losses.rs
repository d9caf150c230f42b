//! What Inspect reads so that the planner can tell what a change of addresses or routes would take away.

use std::collections::{BTreeMap, BTreeSet};

use stepback_action::Context;
use stepback_aws::{Classify, present};
use stepback_model::effect::Resource;
use stepback_model::error::{Error, Result};
use stepback_model::facts::{Facts, InstanceState, Network, Reach, TargetKind};
use stepback_model::ids::{SubnetId, TargetId, Zone};
use stepback_model::inventory::Presence;
use stepback_model::journal::Journal;
use stepback_model::op::{Op, Ref, ReleaseAddress};
use stepback_model::plan::Plan;
use stepback_model::request::Goal;

use crate::ec2;
use crate::read::{addresses, routing, targets, vpcs};

/// The facts must fit in a 256 KiB payload, and a refusal names no more than these anyway.
const MOST_PUBLIC_IPS_IN_A_SUBNET: usize = 9;

pub async fn for_request(cx: &Context, goal: &Goal, region: &str, facts: &mut Facts) -> Result<()> {
    if matches!(goal, Goal::EipAttach(_) | Goal::EipRelease(_)) {
        let named = goal.addresses().iter().flat_map(|selector| facts.addresses_matching(selector));
        let holders: Vec<_> = named.filter_map(|address| Some(address.seat()?.interface.clone())).collect();
        for interface in holders {
            if !facts.targets.iter().any(|target| target.seat.as_ref().is_some_and(|seat| seat.interface == interface))
            {
                facts.targets.extend(targets::interface(cx, &interface).await?);
            }
        }
    }
    place_targets(cx, facts).await?;
    if matches!(goal, Goal::SubnetRoute(_)) || matches!(goal, Goal::EgressEnable(goal) if goal.replace_route) {
        read_public_ips(cx, facts).await?;
    }
    if let Goal::SubnetRoute(_) = goal {
        read_needing_nat(cx, facts).await?;
    }
    let zones: BTreeSet<&Zone> = match goal {
        Goal::EipAttach(_) => facts.targets.iter().filter_map(|target| target.placement.zone.as_ref()).collect(),
        Goal::EgressEnable(_) => {
            facts.network.iter().flat_map(|network| &network.subnets).map(|subnet| &subnet.zone).collect()
        }
        _ => BTreeSet::new(),
    };
    facts.border_groups = border_groups(cx, region, zones).await?;
    let released = stepback_model::planner::at_risk(goal, facts).ips;
    let is_released = |ip| !matches!(goal, Goal::EipAttach(_)) && released.contains(&ip);
    let ids =
        facts.addresses.iter().filter(|address| address.ip.is_some_and(is_released)).map(|address| address.id.as_str());
    facts.reverse_dns = addresses::reverse_dns(cx, &Vec::from_iter(ids)).await?;
    Ok(())
}

pub async fn for_undo(cx: &Context, plan: &Plan, journal: &Journal, facts: &mut Facts) -> Result<()> {
    let (mut released, mut restored) = (Vec::new(), BTreeSet::new());
    let requested = std::mem::take(&mut facts.targets);
    for task in plan.pending_undos(journal) {
        match &task.op {
            Op::AssociateAddress(op) => {
                facts.targets.extend(targets::target(cx, &TargetId::Interface(op.to.interface.clone())).await?)
            }
            Op::ReleaseAddress(ReleaseAddress::Address(address)) => released.extend(address.resolve(journal)),
            Op::SetRoute(op) => restored
                .extend(op.to.iter().filter_map(|to| if let Ref::Existing(target) = to { Some(target) } else { None })),
            _ => {}
        }
    }
    // After those, because an interface tells more than its instance does once that is terminated.
    facts.targets.extend(requested);
    place_targets(cx, facts).await?;
    read_public_ips(cx, facts).await?;
    let ids: Vec<&str> = released.iter().map(|id| id.as_str()).filter(|id| facts.address(id).is_some()).collect();
    facts.reverse_dns = addresses::reverse_dns(cx, &ids).await?;
    let Some(network) = &facts.network else { return Ok(()) };
    for target in restored {
        let resource = match target.kind() {
            Some(TargetKind::Interface) => Resource::Interface,
            Some(TargetKind::Peering) => Resource::Peering,
            Some(TargetKind::Endpoint) => Resource::Endpoint,
            Some(TargetKind::EgressOnly) => Resource::EgressOnlyGateway,
            Some(TargetKind::Gateway) if target.is_internet_gateway() => Resource::InternetGateway,
            Some(TargetKind::Gateway) => Resource::VpnGateway,
            _ => continue,
        };
        let all = vpcs::parts(cx, &network.vpc, &[resource]).await?;
        if !all.iter().any(|item| item.id == target.as_str() && item.presence != Presence::Gone) {
            facts.gone_targets.insert(target.to_string());
        } else if resource == Resource::Interface
            && let Some(mut appliance) = targets::interface(cx, &target.as_str().into()).await?
        {
            targets::complete(cx, &mut appliance).await?;
            let is_up =
                appliance.placement.is_attached && appliance.state.is_none_or(|state| state == InstanceState::Running);
            facts.stopped_targets.extend((!is_up).then(|| target.to_string()));
        }
    }
    Ok(())
}

/// Finds out whether the internet can reach each target, and which subnets go out through it.
async fn place_targets(cx: &Context, facts: &mut Facts) -> Result<()> {
    let mut networks: BTreeMap<_, Network> = BTreeMap::new();
    for target in &mut facts.targets {
        targets::complete(cx, target).await?;
        let (Some(vpc), Some(subnet), Some(seat)) = (&target.vpc, &target.placement.subnet, &target.seat) else {
            continue;
        };
        if !networks.contains_key(vpc) {
            networks.insert(vpc.clone(), routing::network_with_hops(cx, vpc).await?);
        }
        let Some(network) = networks.get(vpc).filter(|network| network.table_of(subnet).is_some()) else {
            return Err(Error::not_ready(format!("The route table of `{subnet}` does not read back yet")));
        };
        let zone = network.subnet(subnet).map(|subnet| subnet.zone.clone());
        target.placement.reach = network.way_in(subnet);
        target.placement.relays = network.relayed_by(&seat.interface);
        target.placement.zone = zone.or(target.placement.zone.take());
    }
    Ok(())
}

/// A subnet's way in may lead through a named one, where a firewall stands.
async fn read_public_ips(cx: &Context, facts: &mut Facts) -> Result<()> {
    let Some(network) = &facts.network else { return Ok(()) };
    let has_firewall = facts.named_subnets.iter().any(|subnet| network.is_firewalls(&subnet.id));
    let is_affected = |id: &SubnetId| has_firewall || facts.named_subnets.iter().any(|subnet| subnet.id == *id);
    let subnets = network.subnets.iter().map(|subnet| &subnet.id);
    let subnets: Vec<_> = subnets
        .filter(|id| is_affected(id) && (network.way_in(id) != Reach::Nobody || network.has_ipv6_way_in(id)))
        .collect();
    let mut found = targets::public_ips(cx, &subnets).await?;
    found.sort_by(|a, b| (&a.subnet, a.ip).cmp(&(&b.subnet, b.ip)));
    let by_subnet = found.chunk_by(|a, b| a.subnet == b.subnet && a.ip.is_ipv4() == b.ip.is_ipv4());
    facts.public_ips = by_subnet.flat_map(|ips| ips.iter().take(MOST_PUBLIC_IPS_IN_A_SUBNET)).cloned().collect();
    Ok(())
}

async fn read_needing_nat(cx: &Context, facts: &mut Facts) -> Result<()> {
    facts.needing_nat =
        targets::needing_nat(cx, &Vec::from_iter(facts.named_subnets.iter().map(|subnet| &subnet.id))).await?;
    Ok(())
}

/// An ordinary zone is named after its region with one more letter, and needs no read.
async fn border_groups(cx: &Context, region: &str, mut zones: BTreeSet<&Zone>) -> Result<BTreeMap<Zone, String>> {
    zones.retain(|zone| zone.as_str().strip_prefix(region).is_none_or(|rest| rest.len() > 1));
    if zones.is_empty() {
        return Ok(BTreeMap::new());
    }
    let reply = ec2(cx).describe_availability_zones().all_availability_zones(true).send().await.classify()?;
    let groups = reply.availability_zones().iter().filter_map(|zone| {
        let name: Zone = present(zone.zone_name())?.into();
        let group = present(zone.network_border_group()).filter(|group| *group != region)?;
        zones.contains(&name).then(|| (name, group.to_owned()))
    });
    Ok(groups.collect())
}
