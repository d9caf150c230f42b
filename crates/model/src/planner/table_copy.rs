//! Gives a subnet a copy of the table that it shares, with every working route of the original.

use super::draft::{Draft, in_order};
use super::routing::{Edits, Exit, check_movable, exit_name, move_subnet};
use crate::facts::{LOCAL, Network, Route, RouteOrigin, RouteTable, RouteTarget, Subnet, TargetKind};
use crate::ids::{RouteTableId, StepKey, SubnetId};
use crate::op::{CreateRouteTable, DeleteRouteTable, LinkTable, Ref, RouteSource, SetRoute};
use crate::plan::{State, Step};
use crate::quota::Quota;

struct TableCopy<'a> {
    network: &'a Network,
    subnet: &'a SubnetId,
    original: &'a RouteTable,
    /// The step that creates the copy.
    create: StepKey,
}

/// The subnet moves only when the copy is complete.
pub fn copy_table(
    draft: &mut Draft<'_>,
    network: &Network,
    subnet: &Subnet,
    original: &RouteTable,
    edits: &Edits,
) -> Ref<RouteTableId> {
    let (id, vpc) = (&subnet.id, Ref::Existing(network.vpc.clone()));
    check_movable(draft, subnet, original);
    draft.need(Quota::RouteTables(network.vpc.clone()));
    let copy =
        TableCopy { network, subnet: id, original, create: StepKey::of(State::CreateRouteTable, Some(id.as_str())) };
    let summary = format!("Create a route table for `{id}`, because `{}` serves other subnets too", original.id);
    let delete = DeleteRouteTable { vpc: vpc.clone(), made_by: copy.create.clone() };
    let create = Step::new(State::CreateRouteTable, Some(id.as_str()), summary, CreateRouteTable { vpc, name: None });
    let mut steps =
        vec![create.undone_by(State::UndoCreateRouteTable, format!("Delete the new table of `{id}`"), delete)];

    let facts = draft.facts;
    let is_kept = |route: &&Route| !edits.contains_key(route.destination.as_str()) && !facts.is_dead_end(route);
    for route in in_order(&original.routes, |route| &route.destination).filter(is_kept) {
        steps.extend(copy.keep(draft, route));
    }
    steps.extend(edits.iter().filter_map(|(destination, exit)| Some(copy.add_route(destination, exit.clone()?))));
    for endpoint in
        in_order(&network.endpoints, |endpoint| &endpoint.id).filter(|endpoint| copy.is_served_by(&endpoint.id))
    {
        draft.alters(&endpoint.id, &endpoint.marks);
        steps.push(copy.link(RouteSource::Endpoint(endpoint.id.clone())));
    }
    steps.extend(in_order(&original.propagating, |id| id).map(|id| copy.link(RouteSource::Propagation(id.clone()))));

    let needs: Vec<StepKey> = steps.into_iter().map(|step| draft.add(step)).collect();
    let is_new = |destination: &&&str| {
        original.route(destination).is_none_or(|route| route.blackhole || facts.is_dead_end(route))
    };
    let gains = edits.keys().filter(is_new).map(|destination| (*destination).to_owned()).collect();
    draft.add(move_subnet(network, id, original, copy.table(), gains).needing(&needs));
    copy.table()
}

impl TableCopy<'_> {
    fn table(&self) -> Ref<RouteTableId> {
        Ref::made_by(&self.create)
    }

    fn is_served_by(&self, endpoint: &str) -> bool {
        self.network.endpoint(endpoint).is_some_and(|endpoint| endpoint.tables.contains(&self.original.id))
    }

    /// The step that gives the copy this route, unless the route comes by itself or cannot be copied.
    fn keep(&self, draft: &mut Draft<'_>, route: &Route) -> Option<Step> {
        let (target, original) = (route.target.as_str(), self.original);
        let is_propagated = route.origin == RouteOrigin::Learned && original.propagating.iter().any(|id| id == target);
        let is_overridden = original.route(&route.destination) != Some(route);
        if target == LOCAL
            || is_propagated
            || is_overridden
            || (route.is_gateway_endpoints() && self.is_served_by(target))
        {
            return None;
        }
        let (subnet, destination) = (self.subnet, &route.destination);
        let mut loses = |how: &str| {
            let message = format!(
                "`{subnet}` needs a copy of `{}`, and there the route to `{destination}` by `{target}` {how}",
                original.id
            );
            draft.loses(
                format!("route:{subnet}:{destination}"),
                message,
                format!("Give `{subnet}` a table of its own first"),
            );
        };
        if route.origin == RouteOrigin::Learned || route.is_gateway_endpoints() || route.target.kind().is_none() {
            loses("would be missing, because only an AWS service can add it");
            return None;
        }
        let is_floating = route.block().is_some_and(|block| block.prefix_len() == block.max_prefix_len());
        if matches!(route.target.kind(), Some(TargetKind::Interface | TargetKind::Instance))
            && (is_floating || original.marks.failover_agent.is_some())
        {
            loses("would break at the next failover, because the agent that moves it does not know the copy");
        }
        let target = Ref::Existing(route.target.clone());
        Some(if self.is_local_block(route) {
            self.retarget_local(destination, target)
        } else {
            self.add_route(destination, target)
        })
    }

    /// Whether it is one of the VPC's own blocks, sent to an appliance. EC2 may then report it as any other route.
    fn is_local_block(&self, route: &Route) -> bool {
        let Some(block) = route.block() else { return false };
        let has_subnet = self
            .network
            .subnets
            .iter()
            .filter_map(|subnet| subnet.cidr)
            .any(|cidr| block.contains(&ipnet::IpNet::V4(cidr)));
        let mut others =
            self.original.routes.iter().filter(|other| other.target.as_str() == LOCAL).filter_map(Route::block);
        let is_apart = !others.any(|local| local.contains(&block) || block.contains(&local));
        route.origin == RouteOrigin::Table || (has_subnet && is_apart && self.is_widest_within_vpc(block))
    }

    /// A subnet's block is narrower than the VPC's, and a supernet is wider than any block that a VPC can have.
    fn is_widest_within_vpc(&self, block: ipnet::IpNet) -> bool {
        let is_vpc_sized = |block: &ipnet::IpNet| block.prefix_len() >= 16;
        let mut others = self.original.routes.iter().filter_map(Route::block).filter(is_vpc_sized);
        is_vpc_sized(&block) && !others.any(|other| other != block && other.contains(&block))
    }

    fn set_route(&self, destination: &str, from: Exit, to: Exit) -> SetRoute {
        SetRoute {
            vpc: Ref::Existing(self.network.vpc.clone()),
            table: self.table(),
            destination: destination.to_owned(),
            from,
            to,
        }
    }

    fn route_step(&self, state: State, destination: &str, from: Exit, to: &Ref<RouteTarget>) -> Step {
        let id = self.subnet;
        let summary = format!("Route `{destination}` in the new table of `{id}` to {}", exit_name(to));
        let step = Step::new(
            state,
            Some(&format!("{id} {destination}")),
            summary,
            self.set_route(destination, from, Some(to.clone())),
        );
        step.needing([&self.create]).needing(to.maker())
    }

    fn add_route(&self, destination: &str, target: Ref<RouteTarget>) -> Step {
        let undo = format!("Delete the route to `{destination}` from the new table of `{}`", self.subnet);
        let step = self.route_step(State::CreateRoute, destination, None, &target);
        step.undone_by(State::UndoCreateRoute, undo, self.set_route(destination, Some(target), None))
    }

    fn retarget_local(&self, destination: &str, target: Ref<RouteTarget>) -> Step {
        let local = Some(Ref::Existing(LOCAL.into()));
        let undo = format!("Make `{destination}` local again in the new table of `{}`", self.subnet);
        let step = self.route_step(State::ReplaceRoute, destination, local.clone(), &target);
        step.undone_by(State::UndoReplaceRoute, undo, self.set_route(destination, Some(target), local))
    }

    fn link(&self, source: RouteSource) -> Step {
        let table = format!("the new table of `{}`", self.subnet);
        let (id, state, summary, undo_state, undo) = match &source {
            RouteSource::Endpoint(id) => (
                id,
                State::JoinEndpoint,
                format!("Add {table} to gateway endpoint `{id}`"),
                State::UndoJoinEndpoint,
                format!("Take {table} out of `{id}`"),
            ),
            RouteSource::Propagation(id) => (
                id,
                State::EnablePropagation,
                format!("Let `{id}` propagate its routes to {table}"),
                State::UndoEnablePropagation,
                format!("Stop `{id}` propagating to {table}"),
            ),
        };
        let op = |is_linked| LinkTable { table: self.table(), source: source.clone(), is_linked };
        let step = Step::new(state, Some(&format!("{} {id}", self.subnet)), summary, op(true));
        step.needing([&self.create]).undone_by(undo_state, undo, op(false))
    }
}
