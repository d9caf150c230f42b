//! What `done` means for `eip-detach`.

use stepback_rehearsal::{Done, Evidence, Harm};

use super::fields::EipDetach;
use crate::addresses::done::{ADDRESSES, named};

impl Done for EipDetach {
    fn shortfalls(&self, evidence: &Evidence<'_>) -> Vec<String> {
        match named(evidence.after, &self.address)[..] {
            [address] if address.association.is_none() => Vec::new(),
            _ => vec![format!("{} is not one idle address", self.address)],
        }
    }

    fn implies(&self, harm: &Harm, evidence: &Evidence<'_>) -> bool {
        let Harm::TakenOff { ip, .. } = harm else { return false };
        named(evidence.before, &self.address).iter().any(|address| address.ip == *ip)
    }

    fn supersedes(&self) -> Vec<String> {
        vec![ADDRESSES.to_owned()]
    }
}
