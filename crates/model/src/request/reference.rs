//! The tables of fields in the manual.

use super::declaration::{Declaration, FieldDeclaration};

/// A Markdown table with a row for each field. Inner fields follow their object, with names such as `dns.ttl`.
pub fn table(declaration: &Declaration) -> String {
    format!("| Field | Default | Meaning |\n|---|---|---|\n{}", rows("", &declaration.fields))
}

fn rows(prefix: &str, fields: &[FieldDeclaration]) -> String {
    let with_inner = |field: &FieldDeclaration| {
        let path = format!("{prefix}{}", field.name);
        row(&path, field) + &rows(&format!("{path}."), &field.inner)
    };
    fields.iter().map(with_inner).collect()
}

fn row(path: &str, field: &FieldDeclaration) -> String {
    let default = match field.default_text() {
        Some(default) => format!("`{default}`"),
        None if field.is_required => "Required".to_owned(),
        None => String::new(),
    };
    let guard = if field.is_guard { " It is a [guard](requests.md#guards)." } else { "" };
    let tags = if field.by_tags.is_some() { " It also takes [tags](requests.md#names)." } else { "" };
    format!("| `{path}` | {default} | {}{tags}{guard} |\n", field.doc.replace('|', r"\|"))
}
