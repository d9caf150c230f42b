//! Finds the VPC that a request names.

use stepback_core::Draft;
use stepback_ec2::Resource;
use stepback_ec2::facts::{Facts, Item};
use stepback_model::text::listed;

/// The VPC whose tag `stepback:name` is `name`. If there are several, the request is refused.
pub fn find<'a>(draft: &mut Draft<'a, Facts>, name: &str) -> Option<&'a Item> {
    let mut named = draft.facts.inventory.of(Resource::Vpc);
    named.retain(|vpc| vpc.marks.name.as_deref() == Some(name));
    if named.len() > 1 {
        let message = format!("Several VPCs are named `{name}`: {}", listed(named.iter().map(|vpc| &vpc.id)));
        let hint = "Take the tag `stepback:name` off the others, or delete them by `vpc_id`";
        draft.refuse("AmbiguousName", message, hint);
    }
    named.first().copied()
}

/// Refuses a VPC that another account owns, and only shares with this one.
pub fn check_own(draft: &mut Draft<'_, Facts>, vpc: &Item) {
    if let Some(owner) = vpc.other_owner(draft.setting.account) {
        let message = format!("`{}` belongs to account {owner}", vpc.id);
        draft.refuse("OtherAccount", message, "Run the request in that account");
    }
}
