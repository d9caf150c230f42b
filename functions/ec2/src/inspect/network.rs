//! Reads a network that is to be built or deleted as a whole.

use stepback_core::Context;
use stepback_model::change::Change;
use stepback_model::effect::RecentWrite;
use stepback_model::error::{Error, Result};
use stepback_model::tags;

use super::{freshness, owners};
use crate::facts::{Facts, Gateway, GatewayState, Inventory, Presence};
use crate::ids::VpcId;
use crate::property::Resource;
use crate::query::{NetworkSelector, Query, WantedSubnet};
use crate::quota::Quota;
use crate::read::{addresses, gateways, listing, quotas, routing, vpcs};

/// The facts must fit in a payload of 256 KiB.
const MOST_OBSTACLES: usize = 300;

/// Reads the VPCs, or the gateway, that `selector` may mean.
pub async fn named(cx: &Context, selector: &NetworkSelector) -> Result<Facts> {
    let mut facts = Facts::default();
    let vpcs = match selector {
        NetworkSelector::Name(name) => listing::by_tag(cx, Resource::Vpc, tags::NAME, name).await?,
        NetworkSelector::VpcId(id) => listing::by_ids(cx, Resource::Vpc, &[id.as_str()]).await?,
        NetworkSelector::GatewayId(id) if id.starts_with("nat-") => {
            facts.gateways.extend(gateways::one(cx, id).await?);
            let ids = facts.gateways.iter().filter_map(|gateway| Some(gateway.vpc.as_ref()?.as_str()));
            listing::by_ids(cx, Resource::Vpc, &Vec::from_iter(ids)).await?
        }
        NetworkSelector::GatewayId(id) => {
            facts.inventory.items = listing::by_ids(cx, Resource::InternetGateway, &[id]).await?;
            return Ok(facts);
        }
    };
    facts.inventory.add(Resource::Vpc, vpcs);
    Ok(facts)
}

/// Reads all that the plan for a network, or its undo, depends on.
pub async fn inspect(
    cx: &Context,
    change: &Change,
    query: &Query,
    selector: &NetworkSelector,
    recent: &[RecentWrite],
) -> Result<Facts> {
    let (began, is_undo) = (cx.now(), change.undoes.is_some());
    let mut facts = named(cx, selector).await?;
    let is_missing = !matches!(selector, NetworkSelector::Name(_))
        && facts.inventory.items.is_empty()
        && facts.gateways.iter().all(Gateway::is_live);
    if is_missing && recent.is_empty() && freshness::may_miss_new_resources(change, began) {
        return Err(Error::not_ready("Waiting for EC2 to show what the request names"));
    }
    if let Some(vpc) = facts.inventory.of(Resource::Vpc).first().map(|vpc| VpcId::from(vpc.id.as_str())) {
        let (network, gateways) = futures::try_join!(routing::network(cx, &vpc), gateways::in_vpc(cx, &vpc))?;
        let inventory = &mut facts.inventory;
        if !query.deletes && !is_undo {
            inventory.add(Resource::InternetGateway, listing::in_vpc(cx, Resource::InternetGateway, &vpc).await?);
            inventory.dns.insert(vpc.to_string(), vpcs::has_dns(cx, vpc.as_str()).await?);
        } else if !matches!(selector, NetworkSelector::GatewayId(_)) {
            Box::pin(read_contents(cx, &vpc, &gateways, inventory)).await?;
            if query.deletes && !change.request.common.allow_managed {
                inventory.stack_parts = Box::pin(owners::of_vpc_parts(cx, &vpc, inventory)).await?;
            }
        }
        (facts.network, facts.gateways) = (Some(network), gateways);
    }
    facts.gateways.retain(|gateway| !gateway.is_gone());
    let held = facts.gateways.iter().flat_map(|gateway| &gateway.addresses).map(|id| id.as_str());
    let ids: Vec<&str> = held.chain(freshness::recently_written(recent, Resource::Address)).collect();
    facts.addresses = addresses::by_ids(cx, &ids, &facts.gateways).await?;
    if !change.plan_only() {
        check_settled(query, &facts)?;
    }
    if let (NetworkSelector::Name(name), false) = (selector, query.deletes || is_undo) {
        read_zones_and_quotas(cx, &change.account, name, &query.wanted_subnets, &mut facts).await?;
    }
    freshness::check_recent_writes(cx, &facts, recent, began)?;
    // A planner looks only at the ways out. An undo must see every route that its tables have gained.
    for table in facts.network.iter_mut().filter(|_| !is_undo).flat_map(|network| &mut network.tables) {
        table.routes.retain(|route| route.is_way_out());
    }
    Ok(facts)
}

fn check_settled(query: &Query, facts: &Facts) -> Result<()> {
    if let Some(gateway) = facts.gateways.iter().find(|one| query.deletes && one.state != GatewayState::Available) {
        return Err(Error::not_ready(format!("NAT gateway `{}` is {}", gateway.id, gateway.state)));
    }
    match facts.inventory.of(Resource::Vpc).iter().find(|vpc| vpc.presence == Presence::Coming) {
        Some(vpc) => Err(Error::not_ready(format!("The {vpc} is pending"))),
        None => Ok(()),
    }
}

/// Reads the parts that would go with the VPC, and the obstacles that would keep it from going.
async fn read_contents(cx: &Context, vpc: &VpcId, gateways: &[Gateway], inventory: &mut Inventory) -> Result<()> {
    let (parts, mut obstacles) =
        futures::try_join!(vpcs::parts(cx, vpc, &vpcs::PARTS), vpcs::obstacles(cx, vpc, gateways))?;
    let groups: Vec<&str> =
        parts.iter().filter(|part| part.resource == Resource::SecurityGroup).map(|group| &*group.id).collect();
    if groups.len() > 1 {
        inventory.rules = vpcs::rules_between(cx, &groups).await?;
        obstacles.extend(vpcs::associations_of(cx, &groups).await?);
    }
    // Those that are leaving anyway are the first to be left out.
    obstacles.sort_by_key(|item| item.presence == Presence::Going);
    let left_out = obstacles.split_off(obstacles.len().min(MOST_OBSTACLES));
    inventory.more_obstacles = left_out.iter().filter(|item| item.presence != Presence::Going).count();
    inventory.covers.extend(vpcs::PARTS);
    inventory.items.extend(parts.into_iter().chain(obstacles));
    Ok(())
}

/// Reads whether there is room for the parts that the network `name` still lacks.
async fn read_zones_and_quotas(
    cx: &Context,
    account: &str,
    name: &str,
    wanted: &[WantedSubnet],
    facts: &mut Facts,
) -> Result<()> {
    let network = facts.network.as_ref();
    let existing = || network.iter().flat_map(|network| &network.subnets).filter_map(|one| one.marks.name.as_ref());
    let new: Vec<_> = wanted.iter().filter(|subnet| !existing().any(|name| *name == subnet.name)).collect();
    if !new.is_empty() {
        (facts.zones, facts.inventory.wavelength_zones) = vpcs::zones(cx).await?;
    }
    if network.is_none() {
        facts.quotas.push(quotas::of_region(cx, Quota::Vpcs, account).await?);
    }
    if facts.inventory.of(Resource::InternetGateway).is_empty() && new.iter().any(|subnet| subnet.is_public) {
        facts.quotas.push(quotas::of_region(cx, Quota::InternetGateways, account).await?);
    }
    if !new.is_empty() {
        let vpc = network.map_or_else(|| Quota::scope_of_new_network(name), |network| network.vpc.clone());
        for quota in [Quota::Subnets(vpc.clone()), Quota::RouteTables(vpc)] {
            facts.quotas.push(quotas::of_network(cx, quota, network).await?);
        }
    }
    Ok(())
}
