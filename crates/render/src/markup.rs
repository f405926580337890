//! Markdown for a pull request, in which users' text stays text.

/// In bytes. GitHub takes comments of 65,536 characters.
pub const LONGEST_PAGE: usize = 60_000;
/// For each part of a page but the diffs of resources, which get what is left.
pub const LONGEST_PART: usize = 8_000;

/// As many lines as fit in a part, and the number of the others.
pub fn within_limit(mut lines: impl ExactSizeIterator<Item = String>) -> (String, usize) {
    let mut text = String::new();
    while let Some(line) = lines.next() {
        if text.len() + line.len() > LONGEST_PART {
            return (text, lines.len() + 1);
        }
        text += &line;
    }
    (text, 0)
}

/// Shortens `text` to about `most` bytes, counting the fences that it would need. It then ends in the line `note`.
pub fn shortened(text: &str, most: usize, note: &str) -> String {
    let most = most - (2 * longest_ticks(text)).min(most * 2 / 3);
    if text.len() <= most {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(most)];
    let start = start.rfind('\n').filter(|end| *end > most / 2).map_or(start, |end| &start[..end]);
    format!("{start}\n{note}\n")
}

/// A diff that folds away. `summary` is HTML.
pub fn details(summary: &str, code: &str, is_open: bool) -> String {
    if code.is_empty() {
        return String::new();
    }
    let open = if is_open { " open" } else { "" };
    format!("\n<details{open}><summary>{summary}</summary>\n\n{}\n\n</details>\n", fenced("diff", code))
}

pub(crate) fn fenced(language: &str, code: &str) -> String {
    let fence = "`".repeat(longest_ticks(code).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", code.trim_matches('\n'))
}

/// On one line, whatever the text.
pub fn code_span(text: &str) -> String {
    let text = text.replace(['\n', '\r'], " ");
    let ticks = "`".repeat(longest_ticks(&text) + 1);
    // The spaces keep the text's own backtick from joining those around it.
    let space = if text.starts_with('`') || text.ends_with('`') { " " } else { "" };
    format!("{ticks}{space}{text}{space}{ticks}")
}

pub(crate) fn longest_ticks(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}
