//! Terraform's `import` blocks, as `terraform fmt` would write them.

use std::collections::BTreeSet;

use stepback_client::terraform::Import;

use crate::terminal::is_active;

/// Gives the lines of a `.tf` file.
pub fn file(comments: &[String], imports: &[Import]) -> Vec<String> {
    comments.iter().map(|comment| format!("# {comment}")).chain(blocks(imports)).collect()
}

/// Each block follows an empty line.
fn blocks(imports: &[Import]) -> Vec<String> {
    let mut taken = BTreeSet::new();
    let block = |import: &Import| {
        let first = format!("{}.{}", import.resource_type, identifier(&import.stem));
        let (mut address, mut number) = (first.clone(), 1);
        while !taken.insert(address.clone()) {
            number += 1;
            address = format!("{first}_{number}");
        }
        let id = quoted(&import.id);
        [String::new(), "import {".to_owned(), format!("  to = {address}"), format!("  id = {id}"), "}".to_owned()]
    };
    imports.iter().flat_map(block).collect()
}

fn identifier(stem: &str) -> String {
    let words = stem.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("_").to_ascii_lowercase();
    if name.starts_with(|first: char| first.is_ascii_alphabetic()) { name } else { format!("_{name}") }
}

fn quoted(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        // HCL's own escape, `$${`, changes its meaning after another `$`. A Unicode escape never does.
        '$' | '%' => format!("\\u{:04x}", u32::from(character)),
        _ if is_active(character) => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_cannot_end_early_or_become_a_template() {
        assert_eq!(quoted("a\"\\\n${b}%{c}\u{202e}é"), r#""a\"\\\u000a\u0024{b}\u0025{c}\u202eé""#);
    }

    #[test]
    fn names_are_valid_and_differ() {
        let imports = ["*.a.com", "a.com", "a-com-2", "9 Lives", "é"].map(|stem| Import {
            resource_type: "t",
            stem: stem.to_owned(),
            id: String::new(),
        });
        let lines = blocks(&imports);
        let addresses: Vec<&str> = lines.iter().filter_map(|line| line.strip_prefix("  to = ")).collect();
        assert_eq!(addresses, ["t.a_com", "t.a_com_2", "t.a_com_2_2", "t._9_lives", "t._"]);
    }
}
