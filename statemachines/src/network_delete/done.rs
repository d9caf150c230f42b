//! What `done` means for `network-delete`.

use stepback_ec2::NetworkSelector;
use stepback_rehearsal::{AccountDiff, Allowances, Done, Evidence, Harm, differences};
use stepback_sandbox::resources::Resources;

use super::fields::NetworkDelete;
use crate::addresses::done::gateway_with;
use crate::routing::done::{NETWORKS, vpcs_named};

impl Done for NetworkDelete {
    fn shortfalls(&self, evidence @ &Evidence { before, after, .. }: &Evidence<'_>) -> Vec<String> {
        let doomed = doomed(self, before);
        let is_doomed =
            |id: &str| doomed.contains(&id) || before.vpc_of(id).is_some_and(|vpc| doomed.contains(&vpc.as_str()));
        let existing =
            |all| differences(all, &Resources::default()).into_iter().filter(AccountDiff::deletes).map(|gone| gone.id);
        let remaining: Vec<String> = existing(after).collect();
        let shortfall = |id: String| match (is_doomed(&id), remaining.contains(&id)) {
            (true, true) => Some(format!("{id} should be gone")),
            (false, false) if evidence.is_own_deletion(&id) => Some(format!("{id} should have stayed")),
            _ => None,
        };
        existing(before).filter_map(shortfall).collect()
    }

    fn allowances() -> Allowances {
        Allowances { deletes: true, ..Allowances::default() }
    }

    fn implies(&self, harm: &Harm, &Evidence { before, .. }: &Evidence<'_>) -> bool {
        let Harm::TakenOff { interface, .. } = harm else { return false };
        let doomed = doomed(self, before);
        gateway_with(before, interface)
            .is_some_and(|(id, gateway)| doomed.contains(&&**id) || doomed.contains(&&*gateway.vpc))
    }

    fn supersedes(&self) -> Vec<String> {
        vec![NETWORKS.to_owned()]
    }
}

/// The ids of the VPC or gateway that a request names.
fn doomed<'a>(request: &'a NetworkDelete, all: &'a Resources) -> Vec<&'a str> {
    match &request.network {
        NetworkSelector::Name(name) => vpcs_named(all, name).into_iter().map(String::as_str).collect(),
        NetworkSelector::VpcId(id) => vec![id.as_str()],
        NetworkSelector::GatewayId(id) => vec![id],
    }
}
