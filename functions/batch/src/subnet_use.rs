//! Finds what is set up to use a VPC's subnets, for a change that may delete them.

use serde::Deserialize;
use stepback_action::{Action, Context, LedgerAccess, Permission, Spec};
use stepback_model::effect::Resource;
use stepback_model::error::Result;
use stepback_model::facts::Facts;
use stepback_model::inventory::{Item, Presence};

use crate::read;
use crate::survey::environment_item;

/// The facts must fit in a 256 KiB payload.
const MOST_USERS: usize = 100;

pub struct InspectSubnetUse;

#[derive(Deserialize)]
pub struct Input {
    facts: Facts,
}

impl Action for InspectSubnetUse {
    const SPEC: Spec =
        Spec::new("InspectSubnetUse", "Finds the users of the VPC's subnets that have no interface while idle")
            .needs(&[
                Permission::reads(&["batch:DescribeComputeEnvironments"]),
                stepback_lookup::SUBNET_USER_PERMISSIONS,
            ])
            .ledger(LedgerAccess::None)
            .slow();
    type Input = Input;
    type Output = Facts;

    async fn run(cx: &Context, Input { mut facts }: Input) -> Result<Facts> {
        // The VPC's contents were read only if the change may delete its subnets.
        let contents = facts.inventory.as_mut().filter(|all| all.covers.contains(&Resource::SecurityGroup));
        let Some((network, inventory)) = facts.network.as_ref().zip(contents) else { return Ok(facts) };
        let subnets: Vec<&str> = network.subnets.iter().map(|subnet| subnet.id.as_str()).collect();
        let (environments, others) =
            futures::try_join!(read::environments(cx, None), stepback_lookup::subnet_users(cx, &subnets))?;
        let mut users: Vec<Item> = environments.iter().map(environment_item).chain(others).collect();
        users.retain_mut(|user| {
            user.uses.retain(|subnet| subnets.contains(&subnet.as_str()));
            user.vpcs = vec![network.vpc.clone()];
            !user.uses.is_empty() && user.presence != Presence::Going
        });
        inventory.more_obstacles += users.len().saturating_sub(MOST_USERS);
        inventory.items.extend(users.into_iter().take(MOST_USERS));
        Ok(facts)
    }
}
