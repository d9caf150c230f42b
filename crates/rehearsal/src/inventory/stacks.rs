//! Tells which resources belong to a CloudFormation stack.

use stepback_sandbox::resources::Resources;
use stepback_sandbox::resources::stacks::{Stack, StackResource, StackStatus};

use super::AccountDiff;

/// The stacks that have not been deleted.
pub fn live(all: &Resources) -> impl Iterator<Item = &Stack> {
    all.stacks.values().filter(|stack| stack.status != StackStatus::DeleteComplete)
}

/// The resource of a stack that declares this address, gateway, route or subnet association.
pub fn parent(all: &Resources, difference: &AccountDiff) -> Option<String> {
    let is_local = [&difference.before, &difference.after].iter().any(|target| target.as_deref() == Some("local"));
    if let Some(what) = difference.aspect.strip_prefix("route ").filter(|_| !is_local) {
        let declares = |own: &StackResource| match what {
            "table" => {
                own.r#type == "AWS::EC2::SubnetRouteTableAssociation" && own.properties["SubnetId"] == difference.id
            }
            destination => own.route() == Some((difference.id.as_str(), destination)),
        };
        return live(all).find_map(|stack| {
            let (name, _) = stack.resources.iter().find(|(_, own)| declares(own))?;
            Some(format!("{}/{name}", stack.name))
        });
    }
    let tag = |key: &str| all.tags(&difference.id)?.get(&format!("aws:cloudformation:{key}"));
    Some(format!("{}/{}", tag("stack-name")?, tag("logical-id")?))
}

/// Whether the resource belongs to a stack.
pub fn is_owned(all: &Resources, id: &str) -> bool {
    let by_logical_id = |stack: &Stack| {
        id.strip_prefix(&format!("{}/", stack.name)).is_some_and(|logical_id| stack.resources.contains_key(logical_id))
    };
    let by_id = |stack: &Stack| {
        stack.resources.values().any(|own| own.physical_id == id || own.attributes.values().any(|value| value == id))
    };
    live(all).any(|stack| by_logical_id(stack) || by_id(stack))
}
