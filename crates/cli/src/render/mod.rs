//! Results and accounts, as lines for a person.

pub mod account;
pub mod janitor;
pub mod rehearsal;
pub mod report;
pub mod why;

/// A heading with its items, or nothing if there are none.
fn section(heading: &str, items: impl IntoIterator<Item = impl std::fmt::Display>) -> Vec<String> {
    let items: Vec<String> = items.into_iter().map(|item| format!("  {item}")).collect();
    if items.is_empty() { items } else { [vec![String::new(), format!("{heading}:")], items].concat() }
}

/// An error: what happened, why, and what to do.
pub fn error(error: &stepback_client::Error) -> Vec<String> {
    let details = error.details.iter().map(|detail| format!("  {detail}"));
    [format!("error: {error}")]
        .into_iter()
        .chain(details)
        .chain([String::new(), format!("hint: {}", error.hint)])
        .collect()
}
