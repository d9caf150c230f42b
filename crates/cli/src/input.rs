//! Reads a file that the command is given.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Reads a file, or standard input for `-`.
pub fn read_at_most(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    // One byte more than the limit is enough to refuse the file, however long it is.
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
