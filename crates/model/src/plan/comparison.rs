//! How one plan differs from another, in lines for a person.

use similar::{Algorithm, ChangeTag, capture_diff_slices};

use super::view::{Difference, PlanView, StepView};

impl PlanView {
    /// What only `expected` has, in lines that begin with `-`, and what only this plan has, with `+`.
    ///
    /// It is for two plans whose digests differ, so it always has a line. Quotas and the time of expiry are left out,
    /// because they move on their own and no digest covers them.
    pub fn difference_from(&self, expected: &Self) -> Vec<String> {
        let mut lines = Vec::new();
        for (sign, _, setting) in unshared(&expected.settings(), &self.settings()) {
            lines.push(format!("{sign} {setting}"));
        }
        let steps = |plan: &Self| Vec::from_iter(plan.steps.iter().map(words_of));
        for (sign, index, (summary, notes)) in unshared(&steps(expected), &steps(self)) {
            lines.push(format!("{sign} {:2}. {summary}", index + 1));
            lines.extend(notes.iter().map(|note| format!("{sign}       {note}")));
        }
        if lines.is_empty() {
            lines.push("The steps read the same, but a value that they or their undos would use has changed".into());
        }
        lines
    }

    fn settings(&self) -> Vec<String> {
        let shown = |value: &Option<String>| value.clone().unwrap_or("none".to_owned());
        let edit = |one: &Difference| format!("{}: {} -> {}", one.field, shown(&one.before), shown(&one.after));
        let safeguards = self.safeguards.iter().map(|(name, value)| format!("{name}: {value}"));
        // Adding zero takes the sign off a negative zero.
        let cost = format!("Monthly cost in dollars: {:+.2}", self.monthly_cost_usd + 0.0);
        self.differences.iter().map(edit).chain(safeguards).chain([cost]).collect()
    }
}

fn words_of(step: &StepView) -> (String, Vec<String>) {
    let undos = step.undo.iter().map(|undo| format!("undo: {undo}"));
    (step.summary.clone(), undos.chain(step.irreversible.then(|| "IRREVERSIBLE".to_owned())).collect())
}

/// The items that only one of the lists has, each with its sign and its index in that list.
fn unshared<T: Clone + Ord + std::hash::Hash>(old: &[T], new: &[T]) -> Vec<(char, usize, T)> {
    let edits = capture_diff_slices(Algorithm::Myers, old, new);
    let signed = edits.iter().flat_map(|edit| edit.iter_changes(old, new)).filter_map(|change| match change.tag() {
        ChangeTag::Delete => Some(('-', change.old_index()?, change.value())),
        ChangeTag::Insert => Some(('+', change.new_index()?, change.value())),
        ChangeTag::Equal => None,
    });
    signed.collect()
}
