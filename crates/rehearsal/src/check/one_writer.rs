//! P6: once another execution has written to a resource, the execution before it never does again.

use std::collections::BTreeMap;

use stepback_sandbox::Call;

use super::change::Change;
use crate::AccountDiff;

/// The executions of one change take turns on the whole account, unless the change starts others that run side by side.
pub fn check(change: &Change<'_>) -> Vec<String> {
    let is_side_by_side = change.allowances.iter().any(|own| own.starts_changes);
    interleavings(&change.writes, |own| if is_side_by_side { own.id.clone() } else { String::new() })
}

/// Differences for which `scope` gives the same text count as being to one resource.
pub fn interleavings(writes: &[(&Call, Vec<AccountDiff>)], scope: impl Fn(&AccountDiff) -> String) -> Vec<String> {
    let (mut writers, mut broken) = (BTreeMap::<String, Vec<&String>>::new(), Vec::new());
    for (call, made) in writes {
        let writer = &call.caller.session;
        for difference in made {
            let earlier = writers.entry(scope(difference)).or_default();
            if earlier.last() != Some(&writer) {
                if earlier.contains(&writer) {
                    broken.push(format!("{writer} wrote to {} after another execution had", difference.id));
                }
                earlier.push(writer);
            }
        }
    }
    broken
}
