//! Finds the locks that a request needs.

use std::collections::BTreeSet;

use stepback_action::{Action, ChangeInput, Context, LedgerAccess, Spec};

use stepback_model::effect::{Resource, Witness};
use stepback_model::error::{Error, Result};
use stepback_model::facts::Facts;
use stepback_model::ids::{LockKey, SubnetId};
use stepback_model::inventory::Inventory;
use stepback_model::planner::lock_keys;
use stepback_model::request::{AddressSelector, EipRelease, Goal};

use crate::read::{addresses, listing, routing, targets};

pub struct Resolve;

impl Action for Resolve {
    const SPEC: Spec = Spec::new("Resolve", "Finds the locks that the request needs")
        .needs(&[addresses::PERMISSIONS, targets::PERMISSIONS, routing::SUBNET_PERMISSIONS, listing::VPC_PERMISSIONS])
        .ledger(LedgerAccess::None);
    type Input = ChangeInput;
    type Output = BTreeSet<LockKey>;

    async fn run(cx: &Context, input: ChangeInput) -> Result<Self::Output> {
        let goal = &input.change.request.goal;
        Ok(lock_keys(goal, &named_resources(cx, goal, &[]).await?))
    }
}

/// What the request names, with all addresses and gateways unless it is about one alone.
pub async fn named_resources(cx: &Context, goal: &Goal, witnesses: &[Witness]) -> Result<Facts> {
    match goal {
        Goal::NetworkCreate(_) | Goal::NetworkDelete(_) => return crate::inspect_network::named(cx, goal).await,
        Goal::EipRelease(EipRelease { address: AddressSelector::Id(id), .. }) => {
            let ids: Vec<&str> = [id.as_str()].into_iter().chain(witnessed(witnesses, Resource::Address)).collect();
            let addresses = addresses::only(cx, &ids).await?;
            if addresses.iter().all(|address| address.holder.is_none())
                && witnessed(witnesses, Resource::NatGateway).next().is_none()
            {
                return Ok(Facts { addresses, ..Facts::default() });
            }
        }
        _ => {}
    }
    let mut subnets: Vec<&SubnetId> = goal.subnets().iter().collect();
    if let Goal::EgressEnable(goal) = goal {
        subnets.extend(&goal.public_subnet_ids);
    }
    let target = async {
        match goal {
            Goal::EipAttach(goal) => targets::target(cx, &goal.target).await,
            _ => Ok(None),
        }
    };
    let ((addresses, gateways), target, named_subnets) =
        futures::try_join!(addresses::with_gateways(cx), target, routing::subnets(cx, "subnet-id", &subnets))?;
    // A network that is still being built is locked by its name.
    let built: Vec<&str> = named_subnets
        .iter()
        .filter(|subnet| subnet.marks.made_by_stepback())
        .map(|subnet| subnet.vpc.as_str())
        .collect();
    let items = listing::by_ids(cx, Resource::Vpc, &built).await?;
    if let Some(vpc) = built.iter().find(|vpc| !items.iter().any(|item| item.id == **vpc)) {
        return Err(Error::not_ready(format!("`{vpc}` does not read back yet")));
    }
    let inventory = Some(Inventory { items, ..Inventory::default() });
    Ok(Facts {
        addresses,
        gateways,
        targets: target.into_iter().collect(),
        named_subnets,
        inventory,
        ..Facts::default()
    })
}

pub fn witnessed(witnesses: &[Witness], resource: Resource) -> impl Iterator<Item = &str> {
    witnesses.iter().filter(move |witness| witness.slot.resource == resource).map(|witness| witness.slot.id.as_str())
}
