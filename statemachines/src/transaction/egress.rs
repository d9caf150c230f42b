//! Foresees the NAT gateways of an `egress-enable` step whose subnets an earlier `network-create` step makes.
//!
//! Such a step cannot be planned until the subnets exist. But its quota is the likeliest reason for it to fail, and
//! the zones in the earlier step are enough to count that.

use std::collections::BTreeSet;

use serde_json::json;
use stepback_core::{Draft, Workflow, Workflows};
use stepback_ec2::ids::{SubnetId, Zone};
use stepback_ec2::{ADDRESS_CENTS, GATEWAY_CENTS, Quota};
use stepback_model::placeholders::Placeholder;
use stepback_model::quota;
use stepback_model::request::Request;

use super::fields::TransactionStep;
use crate::egress_enable::{EgressEnable, Gateways};
use crate::network_create::NetworkCreate;

/// A NAT gateway that a step will create.
pub struct Gateway {
    zone: Zone,
    needs_address: bool,
}

impl Gateway {
    /// Adds its quota and its cost to the transaction's plan.
    pub fn add_to(self, draft: &mut Draft<'_>) {
        draft.need(Quota::NatGateways(self.zone));
        draft.plan.monthly_cost_cents += GATEWAY_CENTS;
        if self.needs_address {
            draft.need(Quota::Addresses);
            draft.plan.monthly_cost_cents += ADDRESS_CENTS;
        }
    }
}

/// The gateways of `step`, if all its subnets come from `networks`. Those are the steps that may create a new VPC.
pub fn gateways(
    step: &TransactionStep,
    networks: &[&TransactionStep],
    whole: &Request,
    workflows: &Workflows,
) -> Vec<Gateway> {
    let zone_of = |placeholder: &Placeholder| {
        let source = networks.iter().find(|other| other.name == placeholder.step)?;
        let network = NetworkCreate::of(&source.known_request(whole, workflows)?)?;
        let subnet = network.subnets.into_iter().find(|subnet| placeholder.path == ["subnets", &subnet.name])?;
        Some(subnet.availability_zone)
    };
    // Each placeholder gets a made-up id, by which its zone is found again once the request has been read.
    let mut made_up: Vec<(SubnetId, Zone)> = Vec::new();
    let request = step.request(whole, workflows, |placeholder| {
        let id = format!("subnet-{:017x}", made_up.len() + 1);
        made_up.push((id.as_str().into(), zone_of(placeholder).ok_or("")?));
        Ok(json!(id))
    });
    let Some(egress) = request.ok().as_ref().and_then(EgressEnable::of) else { return Vec::new() };
    let zones = egress.subnet_ids.iter().map(|id| made_up.iter().find(|(own, _)| own == id).map(|(_, zone)| zone));
    let zones: BTreeSet<&Zone> = zones.collect::<Option<_>>().unwrap_or_default();
    let count = if egress.gateways == Gateways::Single { 1 } else { zones.len() };
    let gateway = |zone: &Zone| Gateway { zone: zone.clone(), needs_address: egress.addresses.is_empty() };
    zones.into_iter().take(count).map(gateway).collect()
}

/// The quotas that must be read, because such gateways may count against them.
pub fn quotas(steps: &[TransactionStep], whole: &Request, workflows: &Workflows) -> Vec<quota::Quota> {
    let networks = Vec::from_iter(steps);
    let all = steps.iter().flat_map(|step| gateways(step, &networks, whole, workflows));
    let zones: BTreeSet<Zone> = all.map(|gateway| gateway.zone).collect();
    let addresses = (!zones.is_empty()).then_some(Quota::Addresses);
    addresses.into_iter().chain(zones.into_iter().map(Quota::NatGateways)).map(Into::into).collect()
}
