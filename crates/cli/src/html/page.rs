//! The frame of every page, and where a page goes.

use std::fs::File;
use std::path::Path;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};
use stepback_client::{Error, Result};

use crate::terminal;

const STYLE: &str = include_str!("page.css");

/// The page's policy allows this one style sheet and nothing else, not even a `style` attribute.
pub fn frame(title: &str, body: Markup) -> Markup {
    // A browser hashes the sheet with plain line ends.
    let style = STYLE.replace('\r', "");
    let policy = format!("default-src 'none'; style-src '{}'; base-uri 'none'; form-action 'none'", hash(&style));
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(style)) }
            }
            body { main { (body) } }
        }
    }
}

/// Writes a page to a file, or to standard output for `-`.
///
/// `maud` escapes markup but not control characters, which could reorder a line. So a file too is written as a
/// terminal's output is.
pub fn write(path: &Path, PreEscaped(page): Markup) -> Result<()> {
    if path == Path::new("-") {
        terminal::print(page.split('\n'));
        return Ok(());
    }
    File::create(path).and_then(|file| terminal::write(file, page.split('\n'))).map_err(|error| {
        Error::new(
            format!("`{}` cannot be written: {error}", path.display()),
            "Give `--html` a file in a folder that you can write to",
        )
    })?;
    terminal::note([format!("Wrote `{}`", path.display())]);
    Ok(())
}

fn hash(style: &str) -> String {
    format!("sha256-{}", aws_smithy_types::base64::encode(Sha256::digest(style)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_written_as_a_browser_writes_it() {
        assert_eq!(hash(""), "sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=");
    }
}
