//! Finds what is set up to run in a VPC's subnets, for a change that may delete them.

use serde::Deserialize;
use stepback_core::{Action, Context, LedgerAccess, Permission, Spec};
use stepback_ec2::Resource;
use stepback_ec2::facts::{Inventory, Item, Network, Presence};
use stepback_ec2::read::subnet_users;
use stepback_model::error::Result;
use stepback_model::facts::AnyFacts;

use crate::read::{self, listing};

/// The facts must fit in 256 KiB.
const MOST_USERS: usize = 100;

/// Adds compute environments, and other users of subnets that have no interface while idle, to EC2's facts.
pub struct InspectSubnetUse;

#[derive(Deserialize)]
pub struct SubnetUseInput {
    facts: AnyFacts,
}

impl Action for InspectSubnetUse {
    const SPEC: Spec =
        Spec::new("InspectSubnetUse", "Finds the users of the VPC's subnets that have no interface while idle")
            .needs(&[Permission::reads(&["batch:DescribeComputeEnvironments"]), subnet_users::PERMISSIONS])
            .ledger(LedgerAccess::None)
            .slow();
    type Input = SubnetUseInput;
    type Output = AnyFacts;

    async fn run(cx: &Context, SubnetUseInput { mut facts }: SubnetUseInput) -> Result<AnyFacts> {
        let mut inventory: Inventory = facts.part("inventory")?;
        // EC2 reads a VPC's contents, such as its security groups, only if the change may delete its subnets.
        let may_delete = inventory.covers.contains(&Resource::SecurityGroup);
        let Some(network) = facts.part::<Option<Network>>("network")?.filter(|_| may_delete) else { return Ok(facts) };

        let subnets: Vec<&str> = network.subnets.iter().map(|subnet| subnet.id.as_str()).collect();
        let (environments, others) = futures::try_join!(read::environments(cx, None), subnet_users::of(cx, &subnets))?;
        let mut users: Vec<Item> = environments.iter().map(listing::environment_item).chain(others).collect();
        users.retain_mut(|user| {
            user.uses.retain(|subnet| subnets.contains(&subnet.as_str()));
            user.vpcs = vec![network.vpc.clone()];
            !user.uses.is_empty() && user.presence != Presence::Going
        });
        inventory.more_obstacles += users.len().saturating_sub(MOST_USERS);
        inventory.items.extend(users.into_iter().take(MOST_USERS));
        facts.set_part("inventory", &inventory);
        Ok(facts)
    }
}
