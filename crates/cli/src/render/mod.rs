//! Turns what the client returns into lines for a person.

pub mod account;
pub mod audit;
pub mod changes;
pub mod csv;
pub mod drift;
pub mod event;
mod hcl;
pub mod janitor;
pub mod markdown;
pub mod rehearsal;
pub mod report;
pub mod revert;
pub mod terraform;
pub mod why;

use stepback_model::effect::Effect;
use stepback_model::vocabulary::Vocabulary;

/// Says what happened, why, and what to do.
pub fn error(error: &stepback_client::Error) -> Vec<String> {
    let details = error.details.iter().map(|detail| format!("  {detail}")).collect();
    [vec![format!("error: {error}")], details, vec![String::new(), format!("hint: {}", error.hint)]].concat()
}

/// Gives a heading with its items, or nothing if there are none.
fn section(heading: &str, items: impl IntoIterator<Item = impl std::fmt::Display>) -> Vec<String> {
    let items: Vec<String> = items.into_iter().map(|item| format!("  {item}")).collect();
    if items.is_empty() { items } else { [vec![String::new(), format!("{heading}:")], items].concat() }
}

/// Describes an effect in a list that mixes creations, deletions and other writes.
fn with_verb(effect: &Effect, words: &impl Vocabulary) -> String {
    let verb = match effect {
        _ if effect.creates() => "created ",
        _ if effect.deletes() => "deleted ",
        _ => "",
    };
    format!("{verb}{}", words.describe_effect(effect))
}

/// Quotes a word of a suggested command, if a shell would otherwise split or expand it.
fn shell_word(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=@,+".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
