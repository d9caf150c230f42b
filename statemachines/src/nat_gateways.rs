//! What several workflows plan or check for a NAT gateway that exists.

use stepback_core::{Draft, Stage};
use stepback_ec2::GATEWAY_CENTS;
use stepback_ec2::actions::DeleteNatGatewayOp;
use stepback_ec2::facts::{Facts, Gateway};
use stepback_ec2::ids::{SubnetId, VpcId};
use stepback_model::op::Ref;

/// Adds the step that deletes `gateway`. Its address stays allocated.
pub fn delete(draft: &mut Draft<'_, Facts>, stage: Stage<DeleteNatGatewayOp>, vpc: &VpcId, gateway: &Gateway) {
    let id = &gateway.id;
    draft.deletes(id, &gateway.marks);
    let op = DeleteNatGatewayOp { vpc: vpc.clone(), gateway: Ref::Existing(id.clone()) };
    draft.add(stage.step(Some(id.as_str()), format!("Delete NAT gateway `{id}`"), op));
    draft.plan.monthly_cost_cents -= GATEWAY_CENTS;
}

/// The public NAT gateways in `subnet`. They stop working if it loses its route to the internet gateway.
pub fn hosted_by<'a>(facts: &'a Facts, subnet: &'a SubnetId) -> impl Iterator<Item = &'a Gateway> {
    let public = facts.gateways.iter().filter(|gateway| gateway.is_live() && !gateway.addresses.is_empty());
    public.filter(move |gateway| gateway.subnet.as_ref() == Some(subnet))
}

/// Refuses to cut `subnet` off from the internet gateway, because `gateway` is in it.
pub fn refuse_to_cut_off(draft: &mut Draft<'_, Facts>, gateway: &Gateway, subnet: &SubnetId, hint: &str) {
    let message = format!("NAT gateway `{}` stands in `{subnet}`, and would lose its way out", gateway.id);
    draft.refuse("HostsGateway", message, hint);
}
