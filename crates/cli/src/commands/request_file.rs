//! Reads the request that `plan`, `run` and `rehearse` are given.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use jiff::Timestamp;
use stepback_client::{Outcome, Report, Request, Result};
use stepback_model::request::{LONGEST_FILE_BYTES, VarValues, decode, invalid};

use super::print_report;
use crate::args::Vars;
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
    let document = bytes.and_then(|bytes| decode(&bytes).map_err(|error| vec![error]));
    match document.and_then(|document| options.workflows().request_with_vars(&document, &vars)) {
        Ok(request) => work(request),
        Err(problems) => {
            let report = Report::new(Outcome::Invalid, options.engine(), Timestamp::now());
            Ok(print_report(options, &report.because("Open", problems)))
        }
    }
}

/// Reads a file, or standard input for `-`.
pub fn read_at_most(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    // One byte more than the limit is enough to refuse the file, however long it is.
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
