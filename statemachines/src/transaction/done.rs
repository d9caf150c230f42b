//! What `done` means for `transaction`.

use stepback_core::Workflows;
use stepback_model::placeholders::Placeholder;
use stepback_model::report::Report;
use stepback_model::request::Request;
use stepback_rehearsal::{Done, Evidence, InnerStep};

use super::fields::{Transaction, TransactionStep};
use crate::call::Undoing;

impl Done for Transaction {
    /// A transaction wants nothing of its own. The checker holds the account to each of its steps.
    fn shortfalls(&self, _: &Evidence<'_>) -> Vec<String> {
        Vec::new()
    }

    fn harmless_steps(&self) -> Vec<String> {
        let harmless = self.steps.iter().filter(|step| Undoing::word_in(&step.fields) == Some(Undoing::None));
        harmless.map(|step| step.name.clone()).collect()
    }

    fn steps(&self, whole: &Request, report: Option<&Report>, workflows: &Workflows) -> Option<Vec<InnerStep>> {
        let resolve = |placeholder: &Placeholder| {
            report
                .and_then(|report| placeholder.find(&report.outputs[&placeholder.step]))
                .cloned()
                .ok_or_else(String::new)
        };
        let step = |own: &TransactionStep| InnerStep {
            workflow: own.workflow.clone(),
            request: own.request(whole, workflows, resolve).ok(),
        };
        Some(self.steps.iter().map(step).collect())
    }
}
