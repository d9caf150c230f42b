//! What joining and leaving a shared stack have in common.

use stepback_cloudformation::StackName;
use stepback_rehearsal::{AccountDiff, Evidence, Harm, RouteOfSubnet, differences, is_stack_route};
use stepback_sandbox::resources::Resources;

use crate::addresses::done::has_tag;

/// The parameters and aliases under which a stack lists a workload, which `id` names as `stack/workload`.
pub fn listings(all: &Resources, id: &str) -> Vec<String> {
    differences(&Resources::default(), all).into_iter().filter(|own| own.id == id).map(|own| own.aspect).collect()
}

/// Every stack must have settled, and this one must be as before for every workload but `id`.
pub fn side_effects(stack: &StackName, id: &str, &Evidence { before, after, .. }: &Evidence<'_>) -> Vec<String> {
    let unsettled = after.stacks.values().filter(|stack| stack.status.is_in_progress());
    let is_foreign = |one: &AccountDiff| {
        one.id == stack.short()
            || (one.id != id && [&one.before, &one.after].iter().any(|value| value.as_deref() == Some("listed")))
    };
    let foreign = differences(before, after).into_iter().filter(is_foreign);
    (unsettled.map(|stack| format!("{} has not settled", stack.name)))
        .chain(foreign.map(|one| format!("the request does not mention the {one}")))
        .collect()
}

/// An update may alter what the stack manages, which includes its routes and its addresses.
pub fn implies(harm: &Harm, &Evidence { before, after, .. }: &Evidence<'_>) -> bool {
    let is_declared = |(subnet, to)| is_stack_route(before, subnet, to) || is_stack_route(after, subnet, to);
    matches!(harm, Harm::Trespass { .. })
        || harm.changed_route().is_some_and(is_declared)
        || harm.lost_ip().is_some_and(|ip| has_tag(before, ip, "aws:cloudformation:stack-name"))
}

pub fn may_change_route(route: &RouteOfSubnet<'_>) -> bool {
    route.is_accepted || is_stack_route(route.all, route.subnet, &route.entry.destination)
}
