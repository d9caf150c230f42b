//! Collects the `Name` tags of what has been read, for plans and results to show.

use stepback_model::names::Names;
use stepback_model::tags::Marks;

use crate::facts::Facts;

/// The facts must fit in a payload of 256 KiB, and a missing name does no harm.
const MOST_BYTES: usize = 12_000;

/// The names in `facts`. Those that a plan is likeliest to mention come first, in case there is no room for all.
pub fn of(facts: &Facts) -> Names {
    let named = |id: &str, marks: &Marks| Some((id.to_owned(), marks.name_tag.clone()?));
    let (subnets, tables) = facts.network.as_ref().map_or((&[][..], &[][..]), |own| (&own.subnets, &own.tables));
    let all = (facts.targets.iter().flat_map(|target| target.names.clone()))
        .chain(facts.addresses.iter().filter_map(|own| named(own.id.as_str(), &own.marks)))
        .chain(facts.named_subnets.iter().filter_map(|own| named(own.id.as_str(), &own.marks)))
        .chain(facts.gateways.iter().filter_map(|own| named(own.id.as_str(), &own.marks)))
        .chain(facts.inventory.items.iter().filter_map(|own| named(&own.id, &own.marks)))
        .chain(tables.iter().filter_map(|own| named(own.id.as_str(), &own.marks)))
        .chain(subnets.iter().filter_map(|own| named(own.id.as_str(), &own.marks)));
    let mut bytes = 0;
    all.take_while(|(id, name)| {
        bytes += id.len() + name.len();
        bytes <= MOST_BYTES
    })
    .collect()
}
