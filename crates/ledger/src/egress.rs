//! The addresses of the gateways that `egress-disable` has deleted. A tag would alter an address that is somebody else's.

use stepback_model::error::Result;
use stepback_model::ids::{AllocationId, SubnetId, VpcId};

use crate::Ledger;
use crate::item::{Key, Stored};

/// Each address with the subnet that its gateway stood in. The latest is first.
type KeptAddresses = Vec<(SubnetId, AllocationId)>;

fn key(vpc: &VpcId) -> Key {
    Key::new(format!("egress#{vpc}"), "kept")
}

impl Ledger {
    pub async fn kept_addresses(&self, vpc: &VpcId) -> Result<Stored<KeptAddresses>> {
        self.get_or_default(key(vpc)).await
    }

    pub async fn keep_address(&self, vpc: &VpcId, subnet: &SubnetId, address: &AllocationId) -> Result<()> {
        let stored = self.kept_addresses(vpc).await?;
        let others = stored.iter().filter(|(home, id)| home != subnet && id != address).cloned();
        let kept: KeptAddresses = [(subnet.clone(), address.clone())].into_iter().chain(others).collect();
        self.put(key(vpc), &kept, Some(stored.revision)).await
    }
}
