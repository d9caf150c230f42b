//! What `done` means for `transaction`.

use stepback_model::report::Report;
use stepback_model::request::{Placeholder, Request, Transaction, TransactionStep};

use crate::{Done, Evidence, Step};

impl Done for Transaction {
    /// A transaction wants nothing of its own. The checker holds the account to each of its steps.
    fn shortfalls(&self, _: &Evidence<'_>) -> Vec<String> {
        Vec::new()
    }

    fn steps(&self, whole: &Request, report: Option<&Report>) -> Option<Vec<Step>> {
        let resolve = |placeholder: &Placeholder| {
            report
                .and_then(|report| placeholder.find(&report.outputs[&placeholder.step]))
                .cloned()
                .ok_or_else(String::new)
        };
        let step = |own: &TransactionStep| Step {
            workflow: own.workflow.to_string(),
            request: own.request(whole, resolve).ok(),
        };
        Some(self.steps.iter().map(step).collect())
    }
}
