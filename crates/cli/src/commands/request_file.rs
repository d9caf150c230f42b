//! Reads the request that `plan`, `run` and `rehearse` are given.

use std::path::Path;

use jiff::Timestamp;
use stepback_client::{Outcome, Report, Request, Result, SavedPlan};
use stepback_model::request::{LONGEST_FILE_BYTES, VarValues, decode, invalid};

use super::print_report;
use crate::args::Vars;
use crate::input::read_at_most;
use crate::options::Options;
use crate::status::Status;

/// Gives the request to `work`. If it is not valid, that is the command's result, and no call is made to AWS.
pub fn with(
    options: &Options,
    path: &Path,
    vars: &Vars,
    work: impl FnOnce(Request) -> Result<Status>,
) -> Result<Status> {
    let bytes = read_at_most(path, LONGEST_FILE_BYTES).map_err(|error| {
        let message = format!("`{}` cannot be read: {error}", path.display());
        vec![invalid(message, "Give the path of a request, or `-` for standard input")]
    });
    let vars: VarValues = vars.given.iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect();
    let document = bytes.and_then(|bytes| {
        if SavedPlan::is_in(&bytes) {
            return Err(vec![invalid("The file is a saved plan, and not a request", "Run it with `run --plan FILE`")]);
        }
        decode(&bytes).map_err(|error| vec![error])
    });
    match document.and_then(|document| options.workflows().request_with_vars(&document, &vars)) {
        Ok(request) => work(request),
        Err(problems) => {
            let report = Report::new(Outcome::Invalid, options.engine(), Timestamp::now());
            Ok(print_report(options, &report.because("Open", problems)))
        }
    }
}
