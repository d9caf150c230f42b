//! Turns the lines of a result into Markdown that is safe to post.
//!
//! GitHub makes links, mentions and emoji of text even if it is escaped, and leaves only code alone. A message mixes
//! stepback's words with those of users and accounts. So all but plain headings goes into code.

use stepback_model::text::shortened;

use crate::terminal::escape_controls;

/// A comment on GitHub may have 65,536 characters. This leaves room for a pipeline's own words.
const LONGEST_BYTES: usize = 60_000;
/// The most lines in a block and characters in a line, from the first way to fit a long result to the last.
const CUTS: [(usize, usize); 7] =
    [(usize::MAX, usize::MAX), (400, 2000), (200, 1000), (100, 500), (40, 500), (10, 300), (2, 150)];
/// The words with which a plan marks an irreversible step, in a line of their own.
const IRREVERSIBLE: &str = "IRREVERSIBLE";

/// Some lines that become one block of code.
struct Block {
    heading: Option<String>,
    lines: Vec<String>,
}

/// The first line becomes the title, and each section a block under its heading.
pub fn of(lines: &[String]) -> Vec<String> {
    let lines = Vec::from_iter(lines.iter().map(|line| escape_controls(line)));
    let Some((title, rest)) = lines.split_first() else { return Vec::new() };
    let mut top = vec![format!("### {}", inline(title))];
    if rest.iter().any(|line| line.trim_start_matches([' ', '+']).starts_with(IRREVERSIBLE)) {
        top.extend([String::new(), "**This plan has an irreversible step.**".to_owned()]);
    }
    let (blocks, mut document) = (blocks(rest), Vec::new());
    for (tries, (most_lines, longest)) in CUTS.into_iter().enumerate() {
        document.clone_from(&top);
        if tries > 0 {
            let notice =
                "**This is cut short to fit a comment. Without `--format markdown`, the command prints it all.**";
            document.extend([String::new(), notice.to_owned()]);
        }
        document.extend(blocks.iter().flat_map(|block| fenced(block, most_lines, longest)));
        if document.iter().map(|line| line.len() + 1).sum::<usize>() <= LONGEST_BYTES {
            break;
        }
    }
    document
}

fn blocks(lines: &[String]) -> Vec<Block> {
    let unindented = |line: &String| line.strip_prefix("  ").unwrap_or(line).to_owned();
    let mut blocks: Vec<Block> = Vec::new();
    for paragraph in lines.split(String::is_empty).filter(|paragraph| !paragraph.is_empty()) {
        let is_section = paragraph.len() > 1 && paragraph[1..].iter().all(|line| line.starts_with("  "));
        let heading = paragraph[0].strip_suffix(':').filter(|_| is_section).map(str::to_owned);
        let lines = paragraph.iter().skip(usize::from(heading.is_some())).map(unindented);
        match blocks.last_mut().filter(|last| last.heading.is_none() && heading.is_none()) {
            Some(last) => last.lines.extend([String::new()].into_iter().chain(lines)),
            None => blocks.push(Block { heading, lines: lines.collect() }),
        }
    }
    blocks
}

fn fenced(Block { heading, lines }: &Block, most_lines: usize, longest: usize) -> Vec<String> {
    // Backticks that are indented by four spaces cannot end a block, however many there are.
    let harmless = |line: String| if line.trim_start().starts_with("```") { format!("    {line}") } else { line };
    let shown = lines.iter().take(most_lines).map(|line| harmless(shortened(line, longest)));
    let more = lines.len().checked_sub(most_lines).filter(|count| *count > 0);
    let is_difference = lines.iter().all(|line| line.starts_with("- ") || line.starts_with("+ "));
    let mut block = Vec::from_iter(heading.iter().flat_map(|text| [String::new(), format!("#### {}", inline(text))]));
    block.extend([String::new(), if is_difference { "```diff" } else { "```text" }.to_owned()]);
    block.extend(shown.chain(more.map(|count| format!("… and {count} more lines"))));
    block.push("```".to_owned());
    block
}

/// Gives the text as it is if all outside its own backticks is plain words. Otherwise all of it becomes code.
fn inline(text: &str) -> String {
    let text = shortened(text, 200);
    let is_plain = |words: &str| {
        let is_harmless = |c: char| c.is_ascii_alphanumeric() || " ,'()+-".contains(c);
        // GitHub links `GH-1` to an issue.
        words.replace(": ", " ").chars().all(is_harmless) && !words.to_lowercase().contains("gh-")
    };
    let pieces = Vec::from_iter(text.split('`'));
    if pieces.len() % 2 == 1 && !text.contains("``") && pieces.iter().step_by(2).all(|words| is_plain(words)) {
        return text;
    }
    // Some parsers give up on a long run of backticks, so none is left inside.
    format!("` {} `", text.replace('`', "'"))
}
