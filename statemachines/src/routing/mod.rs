//! What the workflows that route subnets share. They change the routing of the named subnets, and of no other.

pub mod done;
mod reroute;
pub mod stages;
mod table_copy;

use std::collections::BTreeMap;

pub use reroute::{RouteInPlace, reroute};
use stepback_core::{Draft, NewStep};
use stepback_ec2::actions::{CreateRouteTableOp, DeleteRouteTableOp, MoveSubnet, SetRoute};
use stepback_ec2::facts::{Facts, Network, RouteTable, RouteTarget, Subnet};
use stepback_ec2::ids::{RouteTableId, SubnetId};
use stepback_model::op::Ref;
pub use table_copy::CopyStages;

use self::stages::{MoveStage, RouteStage, TableStage};

/// Where a route is to lead. `None` means that there is to be no route.
pub type NextHop = Option<Ref<RouteTarget>>;
/// The routes of one subnet that are to change, by their destination.
pub type Edits = BTreeMap<&'static str, NextHop>;

/// How a step's summary names the target of a route.
pub fn hop_name(hop: &Ref<RouteTarget>) -> String {
    match hop {
        Ref::Existing(target) => format!("`{target}`"),
        Ref::Made { made_by } => format!("the new gateway in {}", made_by.item().unwrap_or_default()),
    }
}

/// A step that sets a route, with the undo that sets it back.
pub fn route_step(stage: RouteStage, item: &str, op: SetRoute, summary: String, undo_summary: String) -> NewStep {
    let undo = SetRoute { from: op.to.clone(), to: op.from.clone(), ..op.clone() };
    stage.step(Some(item), summary, op).undone_by(stage.undo, undo_summary, undo)
}

/// A step that creates a route table for `subnet`, with the undo that deletes it.
pub fn table_step(stage: TableStage, subnet: &str, op: CreateRouteTableOp, summary: String) -> NewStep {
    let undo = DeleteRouteTableOp { vpc: op.vpc.clone(), made_by: stage.key(Some(subnet)) };
    stage.step(Some(subnet), summary, op).undone_by(stage.undo, format!("Delete the new table of `{subnet}`"), undo)
}

/// Warns of the dead routes in `table` that `edits` leave alone. stepback neither copies nor repairs those.
pub fn warn_of_dead_routes(draft: &mut Draft<'_, Facts>, table: &RouteTable, edits: &Edits) {
    let facts = draft.facts;
    let others = table.routes.iter().filter(|route| !edits.contains_key(route.destination.as_str()));
    for route in others.filter(|route| facts.is_dead_end(route)) {
        draft.warn(format!(
            "In `{}`, the route to `{}` is dead: `{}` carries no traffic",
            table.id, route.destination, route.target
        ));
    }
}

/// The VPC of the `named` subnets, with those of them that exist. The request is refused if one of them, or one of
/// the `others`, is missing or in another VPC.
pub fn find_network<'a>(
    draft: &mut Draft<'a, Facts>,
    named: &[SubnetId],
    others: &[SubnetId],
) -> Option<(&'a Network, Vec<&'a Subnet>)> {
    let facts = draft.facts;
    for id in named.iter().chain(others) {
        match (facts.named_subnets.iter().find(|subnet| subnet.id == *id), &facts.network) {
            (Some(subnet), Some(network)) if subnet.vpc != network.vpc => draft.refuse(
                "SeveralVpcs",
                format!("Subnet `{id}` is in `{}`, while others are in `{}`", subnet.vpc, network.vpc),
                "Send one request for each VPC",
            ),
            (Some(_), Some(network)) if network.table_of(id).is_some() && network.subnet(id).is_some() => {}
            _ => draft.missing("InvalidSubnetID.NotFound", format!("Subnet `{id}`")),
        }
    }
    let network = facts.network.as_ref()?;
    Some((network, named.iter().filter_map(|id| network.subnet(id)).collect()))
}

/// The two stages that can move a subnet. Each takes one call, so the subnet is never on a third table in between.
pub struct MoveStages {
    /// For a subnet that has no association, and so uses the main table.
    pub associate: MoveStage,
    /// For a subnet that has an association.
    pub replace: MoveStage,
}

impl MoveStages {
    /// The step that moves the subnet `id` from `current` to `table`. `gains` are the destinations that only `table`
    /// has routes to, and that an undo may therefore take away again.
    pub fn step(
        &self,
        network: &Network,
        id: &SubnetId,
        current: &RouteTable,
        table: Ref<RouteTableId>,
        gains: Vec<String>,
    ) -> NewStep {
        let old = network.explicit_table(id).map(|table| Ref::Existing(table.id.clone()));
        let stage = if old.is_some() { self.replace } else { self.associate };
        let op = |from, to, gains| {
            let (vpc, subnet) = (Ref::Existing(network.vpc.clone()), Ref::Existing(id.clone()));
            MoveSubnet { vpc, subnet, from, to, gains }
        };
        let summary = match &table {
            Ref::Existing(new) => format!("Move `{id}` from `{}` to `{new}`", current.id),
            Ref::Made { .. } => format!("Move `{id}` from `{}` to its new table", current.id),
        };
        let step = stage.step(Some(id.as_str()), summary, op(old.clone(), Some(table.clone()), None));
        step.undone_by(stage.undo, format!("Move `{id}` back to `{}`", current.id), op(Some(table), old, Some(gains)))
    }
}

/// Refuses to take `subnet` off its table if another tool manages the subnet or its association.
pub fn check_movable(draft: &mut Draft<'_, Facts>, subnet: &Subnet, current: &RouteTable) {
    draft.alters(&subnet.id, &subnet.marks);
    let owner = current.association(&subnet.id).and_then(|association| draft.facts.untagged_owners.get(association));
    draft.check_unmanaged(format_args!("The association of `{}` with `{}`", subnet.id, current.id), owner);
}
