//! Gives a subnet a copy of the table that it shares, with every working route of the original.

use ipnet::IpNet;
use stepback_core::{Draft, Machine, NewStep, Polling, Stage, each, in_order};
use stepback_ec2::actions::{
    AwaitEffects, CreateRouteTableOp, DisablePropagation, EnablePropagation, LinkTable, ReplaceRouteTableAssociation,
    RouteSource, SetEndpointTable, SetRoute,
};
use stepback_ec2::facts::{Facts, LOCAL, Network, Route, RouteOrigin, RouteTable, RouteTarget, Subnet, TargetKind};
use stepback_ec2::ids::{RouteTableId, SubnetId};
use stepback_ec2::{Quota, losses};
use stepback_model::ids::StepKey;
use stepback_model::op::Ref;

use super::stages::{RouteStage, TableStage, associate_tables};
use super::{Edits, MoveStages, NextHop, check_movable, hop_name, route_step, table_step};

/// The stages that build a copy of a table, and move a subnet to it.
pub struct CopyStages {
    create_table: TableStage,
    pub create_route: RouteStage,
    pub replace_route: RouteStage,
    join_endpoint: Stage<LinkTable, Stage<LinkTable>>,
    enable_propagation: Stage<LinkTable, Stage<LinkTable>>,
    moves: MoveStages,
}

impl CopyStages {
    /// Takes the stages that the machine has already, and adds those that complete a copy and move its subnet.
    pub fn add_remaining(
        machine: &mut Machine,
        create_table: TableStage,
        create_route: RouteStage,
        replace_route: RouteStage,
    ) -> Self {
        // The waits keep a subnet from moving to a table that still lacks these routes.
        let join_endpoint = machine.reversible(
            each::<SetEndpointTable>("JoinEndpoint").then::<AwaitEffects>("AwaitEndpoint", Polling::READ),
            each::<SetEndpointTable>("UndoJoinEndpoint"),
        );
        let enable_propagation = machine.reversible(
            each::<EnablePropagation>("EnablePropagation").then::<AwaitEffects>("AwaitPropagation", Polling::READ),
            each::<DisablePropagation>("UndoEnablePropagation"),
        );
        let associate = associate_tables(machine);
        let replace = machine.reversible(
            each::<ReplaceRouteTableAssociation>("ReplaceRouteTableAssociation"),
            each::<ReplaceRouteTableAssociation>("UndoReplaceRouteTableAssociation"),
        );
        let moves = MoveStages { associate, replace };
        Self { create_table, create_route, replace_route, join_endpoint, enable_propagation, moves }
    }
}

/// Plans a copy of `original` that has the `edits`, and returns it. The subnet moves only when the copy is complete.
pub fn copy_table(
    draft: &mut Draft<'_, Facts>,
    stages: &CopyStages,
    network: &Network,
    subnet: &Subnet,
    original: &RouteTable,
    edits: &Edits,
) -> Ref<RouteTableId> {
    let (facts, id) = (draft.facts, &subnet.id);
    check_movable(draft, subnet, original);
    draft.need(Quota::RouteTables(network.vpc.clone()));
    let copy = TableCopy { stages, network, subnet: id, original, create: stages.create_table.key(Some(id.as_str())) };

    let op = CreateRouteTableOp { vpc: Ref::Existing(network.vpc.clone()), name: None };
    let summary = format!("Create a route table for `{id}`, because `{}` serves other subnets too", original.id);
    let mut steps = vec![table_step(stages.create_table, id.as_str(), op, summary)];
    let is_kept = |route: &&Route| !edits.contains_key(route.destination.as_str()) && !facts.is_dead_end(route);
    for route in in_order(&original.routes, |route| &route.destination).filter(is_kept) {
        steps.extend(copy.copy_route(draft, route));
    }
    steps.extend(edits.iter().filter_map(|(destination, hop)| Some(copy.add_route(destination, hop.clone()?))));
    for endpoint in in_order(&network.endpoints, |endpoint| &endpoint.id) {
        if copy.is_served_by(&endpoint.id) {
            draft.alters(&endpoint.id, &endpoint.marks);
            steps.push(copy.link(RouteSource::Endpoint(endpoint.id.clone())));
        }
    }
    steps.extend(in_order(&original.propagating, |id| id).map(|id| copy.link(RouteSource::Propagation(id.clone()))));
    let needs: Vec<StepKey> = steps.into_iter().map(|step| draft.add(step)).collect();

    let works = |destination| original.route(destination).is_some_and(|old| !old.blackhole && !facts.is_dead_end(old));
    let gains = edits.keys().copied().filter(|destination| !works(destination)).map(str::to_owned).collect();
    draft.add(stages.moves.step(network, id, original, copy.table(), gains).needing(&needs));
    copy.table()
}

struct TableCopy<'a> {
    stages: &'a CopyStages,
    network: &'a Network,
    subnet: &'a SubnetId,
    original: &'a RouteTable,
    /// The step that creates the copy.
    create: StepKey,
}

impl TableCopy<'_> {
    fn table(&self) -> Ref<RouteTableId> {
        Ref::made_by(&self.create)
    }

    /// The step that gives the copy this route, unless the route comes by itself or cannot be copied.
    fn copy_route(&self, draft: &mut Draft<'_, Facts>, route: &Route) -> Option<NewStep> {
        let is_overridden = self.original.route(&route.destination) != Some(route);
        if is_overridden || self.comes_by_itself(route) {
            return None;
        }
        if route.origin == RouteOrigin::Learned || route.is_for_gateway_endpoint() || route.target.kind().is_none() {
            self.loses(draft, route, "would be missing, because only an AWS service can add it");
            return None;
        }
        let is_floating_ip = route.block().is_some_and(|block| block.prefix_len() == block.max_prefix_len());
        let leads_to_server = matches!(route.target.kind(), Some(TargetKind::Interface | TargetKind::Instance));
        if leads_to_server && (is_floating_ip || self.original.failover_agent.is_some()) {
            let how = "would break at the next failover, because the agent that moves it does not know the copy";
            self.loses(draft, route, how);
        }
        let (destination, target) = (&route.destination, Ref::Existing(route.target.clone()));
        Some(match self.is_redirected_local_route(route) {
            true => self.redirect_local_route(destination, target),
            false => self.add_route(destination, target),
        })
    }

    /// Whether EC2 adds the route: with the table, or once the copy has joined the original's endpoints and gateways.
    fn comes_by_itself(&self, route: &Route) -> bool {
        let target = route.target.as_str();
        target == LOCAL
            || route.origin == RouteOrigin::Learned && self.original.propagating.iter().any(|id| id == target)
            || route.is_for_gateway_endpoint() && self.is_served_by(target)
    }

    fn is_served_by(&self, endpoint: &str) -> bool {
        self.network.endpoint(endpoint).is_some_and(|endpoint| endpoint.tables.contains(&self.original.id))
    }

    fn loses(&self, draft: &mut Draft<'_, Facts>, route: &Route, how: &str) {
        let (subnet, original, Route { destination, target, .. }) = (self.subnet, &self.original.id, route);
        draft.loses(
            losses::name::route(subnet, destination),
            format!(
                "`{subnet}` needs a copy of `{original}`, and there the route to `{destination}` by `{target}` {how}"
            ),
            format!("Give `{subnet}` a table of its own first"),
        );
    }

    /// Whether the route sends one of the VPC's own blocks to an appliance. The copy starts with a local route for
    /// that block, which has to be replaced. EC2 may report such a route like any other, so its block has to tell.
    fn is_redirected_local_route(&self, route: &Route) -> bool {
        let Some(block) = route.block() else { return false };
        let mut subnets = self.network.subnets.iter().filter_map(|subnet| subnet.cidr);
        let has_subnet = subnets.any(|cidr| block.contains(&IpNet::V4(cidr)));
        let locals = self.original.routes.iter().filter(|other| other.target.as_str() == LOCAL);
        let overlaps_local =
            locals.filter_map(Route::block).any(|local| local.contains(&block) || block.contains(&local));
        route.origin == RouteOrigin::Table || (has_subnet && !overlaps_local && self.could_be_vpc_block(block))
    }

    /// A VPC's block is `/16` or narrower. Among such routes, one that lies within another is only a subnet's.
    fn could_be_vpc_block(&self, block: IpNet) -> bool {
        let is_vpc_sized = |block: &IpNet| block.prefix_len() >= 16;
        let mut others = self.original.routes.iter().filter_map(Route::block).filter(is_vpc_sized);
        is_vpc_sized(&block) && !others.any(|other| other != block && other.contains(&block))
    }

    fn add_route(&self, destination: &str, target: Ref<RouteTarget>) -> NewStep {
        let undo_summary = format!("Delete the route to `{destination}` from the new table of `{}`", self.subnet);
        self.set_route(self.stages.create_route, destination, None, target, undo_summary)
    }

    fn redirect_local_route(&self, destination: &str, target: Ref<RouteTarget>) -> NewStep {
        let undo_summary = format!("Make `{destination}` local again in the new table of `{}`", self.subnet);
        self.set_route(self.stages.replace_route, destination, Some(Ref::Existing(LOCAL.into())), target, undo_summary)
    }

    fn set_route(
        &self,
        stage: RouteStage,
        destination: &str,
        old: NextHop,
        new: Ref<RouteTarget>,
        undo_summary: String,
    ) -> NewStep {
        let (id, vpc, needs) = (self.subnet, Ref::Existing(self.network.vpc.clone()), new.maker().cloned());
        let summary = format!("Route `{destination}` in the new table of `{id}` to {}", hop_name(&new));
        let op = SetRoute { vpc, table: self.table(), destination: destination.to_owned(), from: old, to: Some(new) };
        route_step(stage, &format!("{id} {destination}"), op, summary, undo_summary)
            .needing([&self.create])
            .needing(&needs)
    }

    /// The step that lets a gateway endpoint or a virtual private gateway keep its routes in the copy.
    fn link(&self, source: RouteSource) -> NewStep {
        let table = format!("the new table of `{}`", self.subnet);
        let (stage, id, summary, undo_summary) = match &source {
            RouteSource::Endpoint(id) => (
                self.stages.join_endpoint,
                id,
                format!("Add {table} to gateway endpoint `{id}`"),
                format!("Take {table} out of `{id}`"),
            ),
            RouteSource::Propagation(id) => (
                self.stages.enable_propagation,
                id,
                format!("Let `{id}` propagate its routes to {table}"),
                format!("Stop `{id}` propagating to {table}"),
            ),
        };
        let op = |is_linked| LinkTable { table: self.table(), source: source.clone(), is_linked };
        let step = stage.step(Some(&format!("{} {id}", self.subnet)), summary, op(true));
        step.needing([&self.create]).undone_by(stage.undo, undo_summary, op(false))
    }
}
