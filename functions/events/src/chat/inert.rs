//! Writes foreign text so that neither Slack nor Teams acts on it.
//!
//! The two have different dialects of Markdown, and no escape in common. So the text goes into a code span, and each
//! character that could end the span, mention somebody or make a link is replaced by one that only looks like it.

/// `text` as a code span of at most `longest` characters, not counting its backticks and an ellipsis.
pub fn code(text: &str, longest: usize) -> String {
    let mut inert = String::new();
    for (index, character) in text.char_indices() {
        match character {
            '`' => inert.push('\''),
            '<' => inert.push('‹'),
            '>' => inert.push('›'),
            '@' => inert.push('＠'),
            ':' if text[index..].starts_with("://") => inert.push_str("[:]"),
            '.' if may_begin_a_domain(&text[index + 1..]) => inert.push_str("[.]"),
            '(' if inert.ends_with(']') => inert.push_str(" ("),
            '\'' | '"' | '\\' => inert.push(character),
            _ if character.is_whitespace() => inert.push(' '),
            // This spells out what is invisible, such as a character that reverses the line.
            _ => inert.extend(character.escape_debug()),
        }
    }
    format!("`{}`", stepback_model::text::shortened(if inert.is_empty() { "-" } else { &inert }, longest))
}

/// One of stepback's own commands as a code span. Its only foreign part is a change's id, which needs no quotes in
/// a shell. But an id such as `example.com` would become a link, so such a dot is quoted, which a shell undoes.
pub fn command(line: &str) -> String {
    let quoted = |(index, character): (usize, char)| match character {
        '.' if may_begin_a_domain(&line[index + 1..]) => "'.'".to_owned(),
        _ => character.to_string(),
    };
    format!("`{}`", line.char_indices().map(quoted).collect::<String>())
}

/// Both platforms make a link of `example.com` even without `https://`.
fn may_begin_a_domain(after_dot: &str) -> bool {
    after_dot.chars().take(2).filter(|character| character.is_alphabetic()).count() == 2
}
