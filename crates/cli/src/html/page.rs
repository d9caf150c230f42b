//! The frame of every page, and where a page goes.

use std::path::Path;

use stepback_client::{Error, Result};
use stepback_model::text::sha256;

use super::markup::{Html, text};
use crate::terminal;

const STYLE: &str = include_str!("page.css");

/// Its policy allows this one style sheet and nothing else, not even a `style` attribute.
pub fn frame(title: &str, body: &Html) -> String {
    // A browser hashes the sheet with plain line ends.
    let style = STYLE.replace('\r', "");
    let (title, hash) = (text(title), base64_of_hex(&sha256(&style)));
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-{hash}'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<main>
{body}</main>
</body>
</html>
"#
    )
}

/// `-` is standard output.
pub fn write(path: &Path, page: &str) -> Result<()> {
    if path == Path::new("-") {
        terminal::print(page.lines());
        return Ok(());
    }
    std::fs::write(path, page).map_err(|error| {
        Error::new(
            format!("`{}` cannot be written: {error}", path.display()),
            "Give `--html` a file in a folder that you can write to",
        )
    })?;
    terminal::note([format!("Wrote `{}`", path.display())]);
    Ok(())
}

fn base64_of_hex(hex: &str) -> String {
    const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let bits: Vec<u32> = hex
        .chars()
        .filter_map(|digit| digit.to_digit(16))
        .flat_map(|four| [3, 2, 1, 0].map(|at| (four >> at) & 1))
        .collect();
    let digit = |six: &[u32]| {
        let value = six.iter().fold(0, |value, bit| (value << 1) | bit) << (6 - six.len());
        char::from(DIGITS[value as usize])
    };
    let digits: String = bits.chunks(6).map(digit).collect();
    format!("{digits:=<0$}", digits.len().next_multiple_of(4))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_written_as_a_browser_writes_it() {
        assert_eq!(base64_of_hex(&sha256("")), "47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=");
    }
}
