//! All output and all questions. Text from accounts and files may hold control characters, which are escaped here.

use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use stepback_client::{Error, Result, RunningStep};

use crate::live;

static NOTES_GO_TO_OUTPUT: AtomicBool = AtomicBool::new(false);
static OUTPUT_ERROR: OnceLock<io::Error> = OnceLock::new();

/// Whether a terminal would obey this character, or let it reorder or break the line.
pub fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Writes the characters that a terminal would obey as escapes.
pub fn escape_controls(line: &str) -> String {
    line.chars().map(|c| if is_active(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Writes lines with their control characters escaped.
pub fn write(mut stream: impl Write, lines: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
    let text: String =
        lines.into_iter().map(|line| escape_controls(line.as_ref().trim_end_matches(' ')) + "\n").collect();
    live::above(|| stream.write_all(text.as_bytes()).and_then(|()| stream.flush()))
}

/// A failed write is no reason to leave a change halfway, so it is only noted. A closed pipe is no failure: its
/// reader, such as `head`, has seen enough.
pub fn check_output(written: io::Result<()>) {
    if let Some(error) = written.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        OUTPUT_ERROR.get_or_init(|| error);
    }
}

/// Gives an error if something could not be written to standard output, as on a full disk.
pub fn lost_output() -> Option<Error> {
    OUTPUT_ERROR.get().map(|error| {
        Error::new(
            format!("Standard output could not be written: {error}"),
            "The command itself has run. Use `list` and `show` to get the result of a change again",
        )
    })
}

/// Prints a result, on standard output.
pub fn print(lines: impl IntoIterator<Item = impl AsRef<str>>) {
    check_output(write(io::stdout(), lines));
}

pub fn send_notes_to_output(wanted: bool) {
    NOTES_GO_TO_OUTPUT.store(wanted, Ordering::Relaxed);
}

/// Prints progress, on standard error unless [`send_notes_to_output`] says otherwise.
pub fn note(lines: impl IntoIterator<Item = impl AsRef<str>>) {
    if NOTES_GO_TO_OUTPUT.load(Ordering::Relaxed) { print(lines) } else { drop(write(io::stderr(), lines)) }
}

/// Gives each running step of an execution a live line, if progress goes to a terminal.
pub fn show_running(execution: &str, steps: &[RunningStep]) {
    let line = |step: &RunningStep| live::Line {
        description: escape_controls(&step.description),
        waiting_for: step.waiting_for.as_deref().map(escape_controls),
        elapsed: step.elapsed,
    };
    if !NOTES_GO_TO_OUTPUT.load(Ordering::Relaxed) {
        live::show(execution, steps.iter().map(line).collect());
    }
}

pub fn print_json(value: &impl Serialize) {
    // These are JSON's own escapes, so a program reads back the original text.
    let escape = |c: char| if c != '\n' && is_active(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    print(format!("{:#}", serde_json::json!(value)).chars().map(escape).collect::<String>().lines());
}

pub fn check_can_ask() -> Result<()> {
    if io::stdin().is_terminal() && io::stderr().is_terminal() {
        return Ok(());
    }
    Err(Error::usage(
        "This command writes to AWS, and there is no terminal to ask on",
        "Add `--yes` to go ahead without being asked",
    ))
}

/// Fails unless the person says yes.
pub fn confirm(question: &str) -> Result<()> {
    check_can_ask()?;
    drop(write!(io::stderr(), "{} [y/N] ", escape_controls(question)));
    let mut answer = String::new();
    match io::stdin().read_line(&mut answer) {
        Ok(_) if matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") => Ok(()),
        _ => Err(Error::refused("The answer was not yes, so nothing was written", "Answer `y` to go ahead")),
    }
}

/// Lines up the columns of these rows.
pub fn table(indent: &str, rows: &[Vec<String>]) -> Vec<String> {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    table.add_rows(rows.iter().map(|row| row.iter().map(|cell| escape_controls(cell))));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.lines().map(|line| format!("{indent}{line}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_colour_reorder_or_break_a_line() {
        assert_eq!(escape_controls("a\x1b[31m\r\nb\u{202e}\u{9b}é"), r"a\u{1b}[31m\r\nb\u{202e}\u{9b}é");
    }
}
