//! Checks that the stack's template has what the workload needs: its version, and its outputs.

use stepback_cloudformation::{Facts, StackFacts};
use stepback_core::Draft;
use stepback_model::text::listed;

const UPGRADE: &str = "Deploy a newer template on the environment, then try again";

pub fn check_version(draft: &mut Draft<'_, Facts>, stack: &StackFacts, min_version: Option<&str>) {
    if let Some(least) = min_version.filter(|least| stack.is_older_than(least)) {
        let (name, version) = (stack.id.short(), stack.describe_version());
        draft.refuse(
            "TemplateTooOld",
            format!("Stack `{name}` must have version `{least}` or later. {version}"),
            UPGRADE,
        );
    }
}

/// Refuses the request if one of its outputs cannot be there after the update.
pub fn check_outputs(draft: &mut Draft<'_, Facts>, stack: &StackFacts) {
    let (name, edit, version) = (stack.id.short(), &stack.planned.edit, stack.describe_version());
    let vacated = stack.parameters.vacated_by(edit);
    let is_still_used = |list: &String| !vacated.contains(list) && !stack.parameters.entries(list).is_empty();
    for (output, facts) in &stack.outputs {
        let may_appear = edit.add.iter().any(|entry| facts.depends_on.contains(&entry.parameter));
        if facts.value.is_none() && !facts.is_declared {
            draft.refuse("MissingOutput", format!("Stack `{name}` has no output `{output}`. {version}"), UPGRADE);
        } else if facts.value.is_none() && !may_appear {
            let message = format!(
                "Stack `{name}` has its output `{output}` only under a condition that does not hold. {version}"
            );
            let hint = if facts.depends_on.is_empty() {
                UPGRADE.to_owned()
            } else {
                format!("It depends on {}: see whether `uses` lacks one", listed(&facts.depends_on))
            };
            draft.refuse("MissingOutput", message, hint);
        } else if !facts.depends_on.is_disjoint(&vacated) {
            let lists = listed(facts.depends_on.intersection(&vacated));
            if may_appear || facts.depends_on.iter().any(is_still_used) {
                draft.warn(format!("The output `{output}` may disappear with the last user of {lists}"));
            } else {
                let message = format!("Stack `{name}` would lose its output `{output}` with the last user of {lists}");
                draft.refuse("MissingOutput", message, "Keep that list in `uses`, or stop asking for the output");
            }
        }
    }
}
