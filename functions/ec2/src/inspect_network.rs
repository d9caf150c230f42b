//! What Resolve and Inspect read for `network-create` and `network-delete`.

use stepback_action::Context;
use stepback_model::change::Change;
use stepback_model::effect::{Resource, Witness};
use stepback_model::error::{Error, Result};
use stepback_model::facts::{Facts, Gateway, GatewayState};
use stepback_model::ids::VpcId;
use stepback_model::inventory::{Inventory, Item, Presence};
use stepback_model::quota::Quota;
use stepback_model::request::{Doomed, Goal, NetworkCreate, NetworkDelete};
use stepback_model::tags;

use crate::read::{addresses, gateways, listing, quotas, routing, vpcs};
use crate::stack_parts;

/// The facts must fit in a 256 KiB payload.
const MOST_OBSTACLES: usize = 300;

fn doomed(goal: &Goal) -> Option<&Doomed> {
    if let Goal::NetworkDelete(NetworkDelete { doomed }) = goal { Some(doomed) } else { None }
}

/// The VPCs, or the gateway, that the request may mean.
pub async fn named(cx: &Context, goal: &Goal) -> Result<Facts> {
    let (mut facts, mut inventory) = (Facts::default(), Inventory::default());
    match (goal.network_name(), doomed(goal)) {
        (Some(name), _) => inventory.add(Resource::Vpc, listing::by_tag(cx, Resource::Vpc, tags::NAME, name).await?),
        (_, Some(Doomed::VpcId(id))) => {
            inventory.add(Resource::Vpc, listing::by_ids(cx, Resource::Vpc, &[id.as_str()]).await?)
        }
        (_, Some(Doomed::GatewayId(id))) if id.starts_with("nat-") => {
            facts.gateways.extend(gateways::one(cx, id).await?);
            let vpcs: Vec<&str> =
                facts.gateways.iter().filter_map(|gateway| Some(gateway.vpc.as_ref()?.as_str())).collect();
            inventory.add(Resource::Vpc, listing::by_ids(cx, Resource::Vpc, &vpcs).await?);
        }
        (_, Some(Doomed::GatewayId(id))) => {
            inventory.items = listing::by_ids(cx, Resource::InternetGateway, &[id]).await?
        }
        _ => {}
    }
    Ok(Facts { inventory: Some(inventory), ..facts })
}

pub async fn inspect(cx: &Context, change: &Change, witnesses: &[Witness]) -> Result<Facts> {
    let (goal, began) = (&change.request.goal, cx.now());
    let mut facts = named(cx, goal).await?;
    let mut inventory = facts.inventory.take().unwrap_or_default();
    let vpc: Option<VpcId> = inventory.of(Resource::Vpc).first().map(|vpc| vpc.id.as_str().into());
    let is_unseen =
        inventory.items.is_empty() && goal.network_name().is_none() && facts.gateways.iter().all(Gateway::is_live);
    // A pipeline may have created what it names a moment ago.
    if is_unseen && witnesses.is_empty() && !change.plan_only() && began < change.settle().after(change.started_at) {
        return Err(Error::not_ready("What the request names is not there, by a read that may be stale"));
    }
    if let Some(vpc) = &vpc {
        let (network, gateways) = futures::try_join!(routing::network(cx, vpc), gateways::in_vpc(cx, vpc))?;
        match (goal, doomed(goal)) {
            (_, Some(Doomed::GatewayId(_))) => {}
            (Goal::NetworkCreate(_), _) if change.undoes.is_none() => {
                inventory.add(Resource::InternetGateway, listing::in_vpc(cx, Resource::InternetGateway, vpc).await?);
                inventory.dns.insert(vpc.to_string(), vpcs::has_dns(cx, vpc.as_str()).await?);
            }
            _ => {
                Box::pin(read_contents(cx, vpc, &gateways, &mut inventory)).await?;
                if doomed(goal).is_some() && !change.request.common.allow_managed {
                    inventory.stack_parts = Box::pin(stack_parts::of(cx, vpc, &inventory)).await?;
                }
            }
        }
        (facts.network, facts.gateways) = (Some(network), gateways);
    }
    facts.gateways.retain(|gateway| !gateway.is_gone());
    let held = facts.gateways.iter().flat_map(|gateway| &gateway.addresses).map(|id| id.as_str());
    let ids: Vec<&str> = held.chain(crate::resolve::witnessed(witnesses, Resource::Address)).collect();
    facts.addresses = addresses::by_ids(cx, &ids, &facts.gateways).await?;
    check_settled(change, &facts.gateways, &inventory)?;
    facts.inventory = Some(inventory);
    if let (Goal::NetworkCreate(goal), None) = (goal, &change.undoes) {
        read_room(cx, &change.account, goal, &mut facts).await?;
    }
    Ok(facts)
}

/// Drops the routes that the planner will not look at.
pub fn trim(facts: &mut Facts) {
    for table in facts.network.iter_mut().flat_map(|network| &mut network.tables) {
        table.routes.retain(|route| route.target.is_internet_gateway() || route.target.nat_gateway().is_some());
    }
}

fn check_settled(change: &Change, gateways: &[Gateway], inventory: &Inventory) -> Result<()> {
    let gateway = gateways
        .iter()
        .find(|gateway| gateway.state != GatewayState::Available && doomed(&change.request.goal).is_some());
    let gateway = gateway.map(|gateway| format!("NAT gateway `{}` is {}", gateway.id, gateway.state));
    let vpc = inventory.of(Resource::Vpc).into_iter().find(|vpc| vpc.presence == Presence::Coming);
    match gateway.or(vpc.map(|vpc| format!("The {vpc} is pending"))) {
        Some(message) if !change.plan_only() => Err(Error::not_ready(message)),
        _ => Ok(()),
    }
}

async fn read_contents(cx: &Context, vpc: &VpcId, gateways: &[Gateway], inventory: &mut Inventory) -> Result<()> {
    let types = vpcs::PARTS;
    let (parts, mut obstacles) = futures::try_join!(vpcs::parts(cx, vpc, &types), vpcs::obstacles(cx, vpc, gateways))?;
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
    inventory.covers.extend(types);
    inventory.items.extend(parts.into_iter().chain(obstacles));
    Ok(())
}

/// Zones and quotas.
async fn read_room(cx: &Context, account: &str, goal: &NetworkCreate, facts: &mut Facts) -> Result<()> {
    let is_there = |name: &String| {
        facts.network.iter().flat_map(|network| &network.subnets).any(|subnet| subnet.marks.name.as_ref() == Some(name))
    };
    let new: Vec<_> = goal.subnets.iter().filter(|subnet| !is_there(&subnet.name)).collect();
    let has_gateway =
        facts.inventory.iter().flat_map(|all| &all.items).any(|item: &Item| item.resource == Resource::InternetGateway);
    let scope =
        facts.network.as_ref().map_or_else(|| Quota::scope_of_new_network(&goal.name), |network| network.vpc.clone());
    let needed = [
        (Quota::Vpcs, facts.network.is_none()),
        (Quota::InternetGateways, !has_gateway && new.iter().any(|subnet| subnet.public)),
        (Quota::Subnets(scope.clone()), !new.is_empty()),
        (Quota::RouteTables(scope), !new.is_empty()),
    ];
    if !new.is_empty() {
        (facts.zones, facts.inventory.get_or_insert_default().wavelength_zones) = vpcs::zones(cx).await?;
    }
    for (quota, _) in needed.into_iter().filter(|(_, is_needed)| *is_needed) {
        let usage = quotas::of_network(cx, account, quota, facts.network.as_ref()).await?;
        facts.quotas.push(usage);
    }
    Ok(())
}
