//! Works out which resources the tags in a request mean. It reads the simulated account, and shares no code with
//! the function that finds them for a change.

use stepback_core::Workflows;
use stepback_model::request::{Request, Selector, Wanted};
use stepback_sandbox::resources::Resources;

use crate::to_copy::AccountPart;

/// The request with ids in place of its tags. Tags that the change should be refused for stay, so it is never `done`.
pub fn with_ids(request: &Request, all: &Resources, workflows: &Workflows) -> Request {
    let ids = |selector: Selector| {
        let ids = matching(&selector, all);
        let is_usable = match selector.wanted {
            Wanted::One => ids.len() == 1,
            Wanted::AtLeastOne => !ids.is_empty(),
            Wanted::Any => true,
        };
        is_usable.then_some(ids)
    };
    workflows.with_ids(request, ids).unwrap_or_else(|_| request.clone())
}

fn matching(selector: &Selector, all: &Resources) -> Vec<String> {
    let has_tags =
        |id: &str| all.tags(id).is_some_and(|own| selector.tags.iter().all(|(key, value)| own.get(key) == Some(value)));
    let is_found_as_instance = |id: &String| selector.types.contains(&"instance") && has_tags(id);
    let of_type = |kind: &&str| -> Vec<&String> {
        match *kind {
            "instance" => all.instances.iter().filter(|(_, own)| !own.terminated).map(|(id, _)| id).collect(),
            "interface" => (all.interfaces.iter())
                .filter(|(_, own)| own.device_index > 0 || !own.instance.as_ref().is_some_and(is_found_as_instance))
                .map(|(id, _)| id)
                .collect(),
            "address" => all.addresses.keys().collect(),
            "subnet" => all.subnets.keys().collect(),
            "route-table" => all.route_tables.keys().collect(),
            "vpc" => all.vpcs.keys().collect(),
            "security-group" => all.security_groups.keys().collect(),
            _ => Vec::new(),
        }
    };
    let mut ids: Vec<String> = selector.types.iter().flat_map(of_type).filter(|id| has_tags(id)).cloned().collect();
    ids.sort();
    ids
}

/// The parts of a real account in which a selector's resources are. With any part come VPCs, subnets and tables.
pub fn parts_to_copy(selector: &Selector) -> impl Iterator<Item = AccountPart> {
    selector.types.iter().filter_map(|kind| match *kind {
        "instance" | "interface" | "address" => Some(AccountPart::Servers),
        "security-group" => Some(AccountPart::VpcContents),
        _ => None,
    })
}
