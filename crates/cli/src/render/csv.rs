//! Tables for a spreadsheet, in which no text is a formula.

use csv::{QuoteStyle, Terminator, WriterBuilder};

/// A line for the header and for each row. `terminal::print` then escapes any line break within a cell.
pub fn lines(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Vec<String> {
    let header = header.iter().map(|name| (*name).to_owned()).collect();
    [header].into_iter().chain(rows).map(|cells: Vec<String>| line(&cells)).collect()
}

fn line(cells: &[String]) -> String {
    let mut builder = WriterBuilder::new();
    let mut writer = builder.quote_style(QuoteStyle::Always).terminator(Terminator::Any(b'\n')).from_writer(Vec::new());
    // Writing to memory cannot fail.
    drop(writer.write_record(cells.iter().map(String::as_str).map(as_text)));
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).trim_end_matches('\n').to_owned()
}

/// Puts an apostrophe before whatever a spreadsheet would evaluate. That includes what follows a semicolon, because
/// in many countries a spreadsheet splits the line there, whatever the quotes say.
fn as_text(cell: &str) -> String {
    let is_number = cell.parse::<f64>().is_ok_and(f64::is_finite) && !cell.starts_with('+');
    let defused = |part: &str| {
        let first = part.chars().find(|character| !character.is_whitespace() && *character != '"');
        let is_formula = first.is_some_and(|first| "=+-@＝＋－＠".contains(first));
        format!("{}{part}", if is_formula && !is_number { "'" } else { "" })
    };
    cell.split_inclusive(';').map(defused).collect()
}
