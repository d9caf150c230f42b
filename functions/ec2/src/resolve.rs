//! Finds the locks that a request needs.

use std::collections::BTreeSet;

use stepback_action::{Action, ChangeInput, Context, LedgerAccess, Spec};

use stepback_model::error::Result;
use stepback_model::facts::Facts;
use stepback_model::ids::{LockKey, SubnetId};
use stepback_model::planner::lock_keys;
use stepback_model::request::Goal;

use crate::read::{addresses, routing, targets};

pub struct Resolve;

impl Action for Resolve {
    const SPEC: Spec = Spec::new("Resolve", "Finds the locks that the request needs")
        .needs(&[addresses::PERMISSIONS, targets::PERMISSIONS, routing::SUBNET_PERMISSIONS])
        .ledger(LedgerAccess::None);
    type Input = ChangeInput;
    type Output = BTreeSet<LockKey>;

    async fn run(cx: &Context, input: ChangeInput) -> Result<Self::Output> {
        let goal = &input.change.request.goal;
        Ok(lock_keys(goal, &named_resources(cx, goal).await?))
    }
}

/// All addresses and gateways, and the target and subnets that the request names.
pub async fn named_resources(cx: &Context, goal: &Goal) -> Result<Facts> {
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
    Ok(Facts { addresses, gateways, targets: target.into_iter().collect(), named_subnets, ..Facts::default() })
}
