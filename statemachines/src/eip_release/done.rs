//! What `done` means for `eip-release`.

use stepback_rehearsal::{Allowances, Done, Evidence, Harm};

use super::fields::EipRelease;
use crate::addresses::done::{ADDRESSES, named};

impl Done for EipRelease {
    fn shortfalls(&self, evidence: &Evidence<'_>) -> Vec<String> {
        named(evidence.after, &self.address)
            .iter()
            .map(|address| format!("{} is still allocated", address.ip))
            .collect()
    }

    fn allowances() -> Allowances {
        Allowances { deletes: true, ..Allowances::default() }
    }

    fn implies(&self, harm: &Harm, evidence: &Evidence<'_>) -> bool {
        let ip = if let Harm::ValueLost { value, .. } = harm { Some(&**value) } else { harm.lost_ip() };
        named(evidence.before, &self.address).iter().any(|address| Some(&*address.ip) == ip)
    }

    fn supersedes(&self) -> Vec<String> {
        vec![ADDRESSES.to_owned()]
    }
}
