//! P6: once another execution has written to a resource, the execution before it never does again.

use std::collections::BTreeMap;

use stepback_sandbox::Call;

use super::change::Change;
use crate::AccountDiff;

/// The executions of one change take turns on the whole account, unless the change starts others that run side by side.
pub fn check(change: &Change<'_>) -> Vec<String> {
    let is_side_by_side = change.allowances.iter().any(|own| own.starts_changes);
    interleavings(change.writes.iter().cloned(), |own| if is_side_by_side { own.id.clone() } else { String::new() })
}

pub fn interleavings<'a>(
    writes: impl Iterator<Item = (&'a Call, Vec<AccountDiff>)>,
    scope: impl Fn(&AccountDiff) -> String,
) -> Vec<String> {
    let (mut writers, mut broken): (BTreeMap<String, Vec<&String>>, _) = (BTreeMap::new(), Vec::new());
    for (call, difference) in writes.flat_map(|(call, made)| made.into_iter().map(move |difference| (call, difference)))
    {
        let (writer, earlier) = (&call.caller.session, writers.entry(scope(&difference)).or_default());
        if earlier.last() != Some(&writer) {
            broken.extend(
                earlier
                    .contains(&writer)
                    .then(|| format!("{writer} wrote to {} after another execution had", difference.id)),
            );
            earlier.push(writer);
        }
    }
    broken
}
