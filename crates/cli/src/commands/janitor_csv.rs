//! `--format csv` on `plan`, `run` and `show`, which is for the janitor's report.

use stepback_client::{Error, Report, Result};
use stepback_model::ids::WorkflowName;
use stepback_statemachines::janitor::NAME;

use crate::options::{Format, Options};
use crate::{render, terminal};

/// Fails if CSV is wanted of a workflow that has no table.
pub fn check(options: &Options, workflow: &WorkflowName) -> Result<()> {
    if options.format != Format::Csv || *workflow == NAME {
        return Ok(());
    }
    let message = format!("`--format csv` is for the janitor's report, and this workflow is `{workflow}`");
    Err(Error::usage(message, "Leave `--format` out"))
}

/// Only the table goes to standard output. Whatever else must be said goes to standard error.
pub fn print(options: &Options, report: &Report) {
    if render::janitor::is_in(report) {
        terminal::print(render::janitor::csv(report));
        terminal::note(render::janitor::csv_warnings(report, options.workflows().program));
    } else {
        terminal::note(render::report::lines(report, options.workflows()));
    }
}
