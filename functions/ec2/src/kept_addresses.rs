//! The addresses of the NAT gateways that stepback has deleted, so that new gateways get the same IPs.
//! They are kept in the ledger, because a tag would alter an address that may be somebody else's.

use stepback_ledger::{Key, Ledger, Stored};
use stepback_model::error::Result;

use crate::ids::{AllocationId, SubnetId, VpcId};

/// Each address with the subnet that its gateway stood in. The latest is first.
type KeptAddresses = Vec<(SubnetId, AllocationId)>;

fn key(vpc: &VpcId) -> Key {
    Key::new(format!("egress#{vpc}"), "kept")
}

/// The addresses that have been kept for a VPC. Some may be in use again.
pub async fn of(ledger: &Ledger, vpc: &VpcId) -> Result<Stored<KeptAddresses>> {
    ledger.get_or_default(key(vpc)).await
}

/// Notes the address of a gateway that is about to be deleted, in place of any earlier one for its subnet.
pub async fn add(ledger: &Ledger, vpc: &VpcId, subnet: &SubnetId, address: &AllocationId) -> Result<()> {
    let stored = of(ledger, vpc).await?;
    let others = stored.iter().filter(|(home, id)| home != subnet && id != address).cloned();
    let kept: KeptAddresses = [(subnet.clone(), address.clone())].into_iter().chain(others).collect();
    ledger.put(key(vpc), &kept, Some(stored.revision)).await
}
