//! A result holds only the first rows of the janitor's report. The ledger has them all.

use stepback_model::janitor::{REPORT, Row, summary};
use stepback_model::report::{Outcome, Report};
use stepback_model::request::Workflow;

use crate::client::Client;

impl Client {
    /// Fills in the rows of a janitor's report that did not fit its result. Any other result stays as it is.
    pub async fn with_all_rows(&self, mut report: Report) -> Report {
        let is_stored = report.workflow == Some(Workflow::Janitor) && report.outcome != Outcome::Planned;
        let Some(id) = report.id.as_ref().filter(|_| is_stored && report.outputs["counts"].is_object()) else {
            return report;
        };
        match self.ledger.list::<Row>(id, REPORT).await {
            Ok(rows) if rows.is_empty() => {}
            Ok(rows) => report.outputs = summary(&rows, usize::MAX),
            Err(error) => report.warnings.push(format!("The whole report could not be read: {error}")),
        }
        report
    }
}
