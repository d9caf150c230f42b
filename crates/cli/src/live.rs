//! The live lines at the end of a terminal's output: one for each running step, with its elapsed time.
//!
//! The cursor rests at the start of the first live line. So erasing them never reaches earlier output, even after the
//! window has been resized.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use stepback_model::text::shortened;
use stepback_model::time::Seconds;

const ERASE_TO_END: &str = "\r\x1b[J";
/// A wide character could make a line wrap, and the cursor would then return to the wrong row.
const WRAPPING_OFF: &str = "\x1b[?7l";
const WRAPPING_ON: &str = "\x1b[?7h";

/// With fewer columns, a line leaves out the word that lines it up with the progress above.
const NARROW_COLUMNS: usize = 60;

/// One running step. Its text has no control characters.
pub struct Line {
    pub description: String,
    pub waiting_for: Option<String>,
    pub elapsed: Seconds,
}

struct Screen {
    /// Each execution's lines, and when their times were true.
    executions: BTreeMap<String, (Instant, Vec<Line>)>,
    is_drawn: bool,
}

static SCREEN: Mutex<Screen> = Mutex::new(Screen { executions: BTreeMap::new(), is_drawn: false });

fn screen() -> MutexGuard<'static, Screen> {
    SCREEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Replaces the lines of one execution. It does nothing unless standard error is a terminal that can redraw.
pub fn show(execution: &str, lines: Vec<Line>) {
    static TICKING: Once = Once::new();
    if !io::stderr().is_terminal() || std::env::var_os("TERM").is_none_or(|name| name == "dumb") {
        return;
    }
    let mut own = screen();
    own.executions.insert(execution.to_owned(), (Instant::now(), lines));
    own.executions.retain(|_, (_, lines)| !lines.is_empty());
    own.draw();
    // A timer of the runtime would keep the sandbox's simulated clock racing ahead.
    TICKING.call_once(|| drop(std::thread::Builder::new().spawn(tick)));
}

fn tick() {
    loop {
        std::thread::sleep(Duration::from_millis(500));
        screen().draw();
    }
}

pub fn is_showing() -> bool {
    screen().is_drawn
}

/// Runs `write`, whose output goes above the live lines.
pub fn above<T>(write: impl FnOnce() -> T) -> T {
    let mut own = screen();
    own.paint(&[]);
    let written = write();
    own.draw();
    written
}

impl Screen {
    fn draw(&mut self) {
        let (rows, columns) = console::Term::stderr().size();
        let lines = self.executions.values().flat_map(|(at, lines)| lines.iter().map(|line| (line, at.elapsed())));
        let texts = lines.map(|(line, later)| text(line, later, columns.into())).collect();
        self.paint(&within_rows(texts, rows.into()));
    }

    fn paint(&mut self, texts: &[String]) {
        let bytes = match texts.len() {
            0 if !self.is_drawn => return,
            0 => ERASE_TO_END.to_owned(),
            count => format!("{ERASE_TO_END}{WRAPPING_OFF}{}\n{WRAPPING_ON}\x1b[{count}A", texts.join("\n")),
        };
        self.is_drawn = !texts.is_empty();
        drop(io::stderr().write_all(bytes.as_bytes()));
    }
}

/// The line as it is some time `later`. If there is no room for all of it, the reason for a wait matters most.
fn text(Line { description, waiting_for, elapsed }: &Line, later: Duration, columns: usize) -> String {
    let elapsed = Seconds(elapsed.0.saturating_add(u32::try_from(later.as_secs()).unwrap_or(0)));
    let start =
        if columns < NARROW_COLUMNS { format!("{elapsed} ") } else { format!("{elapsed:>7}  {:10}  ", "running") };
    let whole = waiting_for.as_ref().map(|reason| format!("{start}{description}. {reason}"));
    let line = whole.filter(|whole| whole.chars().count() < columns);
    let line = line.unwrap_or_else(|| start + waiting_for.as_ref().unwrap_or(description));
    if line.chars().count() < columns { line } else { shortened(&line, columns.saturating_sub(2)) }
}

/// Lines that scrolled out of the window could not be erased.
fn within_rows(mut texts: Vec<String>, rows: usize) -> Vec<String> {
    if texts.len() >= rows {
        let hidden = texts.split_off(rows.saturating_sub(2));
        texts.push(format!("and {} more", hidden.len()));
    }
    texts
}
