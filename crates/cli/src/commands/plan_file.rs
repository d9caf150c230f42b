//! Writes the file of `plan --out`, and reads that of `run --plan`.

use std::path::Path;
use std::{fs, io};

use stepback_client::{Error, Result, SavedPlan};

use crate::input::read_at_most;

pub fn read(path: &Path) -> Result<SavedPlan> {
    let bytes = read_at_most(path, SavedPlan::LONGEST_BYTES).map_err(|error| {
        let message = format!("`{}` cannot be read: {error}", path.display());
        Error::usage(message, "Give the file that `plan --out` wrote. It writes none for a request that is refused")
    })?;
    SavedPlan::from_json(&bytes)
}

/// Removes an earlier plan, which could otherwise be run in place of one that is refused now. It overwrites nothing else.
pub fn clear(path: &Path) -> Result<()> {
    if path == Path::new("-") {
        return Err(Error::usage("`--out` needs a file, since the plan is shown on standard output", "Name a file"));
    }
    if !path.is_file() {
        return Ok(());
    }
    let start = read_at_most(path, 1024).map_err(|error| unwritable(path, &error))?;
    if !start.is_empty() && !SavedPlan::is_in(&start) {
        let message = format!("`{}` exists, and is not a saved plan", path.display());
        return Err(Error::usage(message, "Give `--out` another file, or remove that one"));
    }
    fs::remove_file(path).map_err(|error| unwritable(path, &error))
}

pub fn write(path: &Path, plan: &SavedPlan) -> Result<()> {
    fs::write(path, plan.to_json()).map_err(|error| unwritable(path, &error))
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::new(format!("The plan cannot be saved as `{}`: {error}", path.display()), "Give `--out` another file")
}
