//! What `done` means for `subnet-route`.

use stepback_rehearsal::{Allowances, Done, Evidence, Harm};

use super::fields::SubnetRoute;
use crate::routing::done::NETWORKS;

impl Done for SubnetRoute {
    fn shortfalls(&self, &Evidence { after: all, .. }: &Evidence<'_>) -> Vec<String> {
        let is_there = all.table_of(self.subnet_id.as_str()).is_some_and(|(id, _)| id == self.route_table_id.as_str());
        Vec::from_iter((!is_there).then(|| format!("{} is not on {}", self.subnet_id, self.route_table_id)))
    }

    fn allowances() -> Allowances {
        Allowances { drops_routes: true, ..Allowances::default() }
    }

    fn implies(&self, harm: &Harm, _: &Evidence<'_>) -> bool {
        matches!(harm, Harm::RouteRetargeted { subnet, .. } if self.moves_subnet(subnet))
    }

    fn moves_subnet(&self, subnet: &str) -> bool {
        self.subnet_id.as_str() == subnet
    }

    fn topics(&self) -> Vec<String> {
        vec![NETWORKS.to_owned()]
    }

    fn supersedes(&self) -> Vec<String> {
        self.topics()
    }
}
