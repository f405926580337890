//! Indents lines, and aligns the equals signs and the comments of neighbouring ones. Line breaks never move.

use super::spacing::space_between;
use crate::native::lexer::{Token, TokenKind};
use crate::source::{bom_length, width};

/// A heredoc, with all its text, belongs to the line on which it opens.
struct Line<'a> {
    indent: usize,
    /// All the code, or what precedes an equals sign that is aligned.
    lead: &'a [Token],
    /// From that equals sign on.
    assignment: &'a [Token],
    assignment_padding: usize,
    /// A comment after code.
    comment: Option<Token>,
    comment_padding: usize,
    ending: Option<Token>,
}

pub(super) fn lay_out(source: &str, tokens: &[Token]) -> String {
    // The last token only marks the end.
    let tokens = &tokens[..tokens.len() - 1];
    let mut indents = Indents::default();
    let mut lines = Vec::new();
    for line in tokens.split_inclusive(|token| token.kind == TokenKind::Newline) {
        lines.push(Line::new(source, line, &mut indents));
    }

    let mut scratch = String::new();
    let mut measure = |line: &Line, with_assignment: bool| {
        scratch.clear();
        write_cell(source, line.indent, line.lead, &mut scratch);
        if with_assignment {
            write_cell(source, line.assignment_padding, line.assignment, &mut scratch);
        }
        width(&scratch)
    };
    // The equals signs come first, since their padding moves the comments.
    align(
        &mut lines,
        |line| !line.assignment.is_empty(),
        |line| measure(line, false),
        |line| &mut line.assignment_padding,
    );
    align(&mut lines, |line| line.comment.is_some(), |line| measure(line, true), |line| &mut line.comment_padding);

    let mut output = String::with_capacity(source.len() + source.len() / 8);
    for line in &lines {
        write_cell(source, line.indent, line.lead, &mut output);
        write_cell(source, line.assignment_padding, line.assignment, &mut output);
        write_cell(source, line.comment_padding, line.comment.as_slice(), &mut output);
        write_cell(source, 0, line.ending.as_slice(), &mut output);
    }
    // Terraform keeps spaces at the very end of a file.
    pad(source.len() - tokens.last().map_or(bom_length(source), |last| last.end as usize), &mut output);
    output
}

impl<'a> Line<'a> {
    fn new(source: &str, tokens: &'a [Token], indents: &mut Indents) -> Line<'a> {
        let (code, ending) = match tokens {
            [code @ .., last] if last.kind == TokenKind::Newline => (code, Some(*last)),
            _ => (tokens, None),
        };
        let ends_line = |comment: &Token| ending.is_none() || comment.is_line_comment(source);
        let (code, comment) = match code {
            [code @ .., last] if !code.is_empty() && last.kind == TokenKind::Comment && ends_line(last) => {
                (code, Some(*last))
            }
            _ => (code, None),
        };
        // A value that goes on past this line is not aligned.
        let equals = code.iter().skip(1).position(|token| token.kind == TokenKind::Equals).map(|index| index + 1);
        let aligned_equals = equals.filter(|&at| depth_change(&code[at..]) == 0);
        let (lead, assignment) = code.split_at(aligned_equals.unwrap_or(code.len()));
        // Brackets in the text of a heredoc do not indent what follows it.
        let heredoc = lead.iter().position(|token| token.kind == TokenKind::OpenHeredoc);
        let indent = indents.advance(depth_change(&lead[..heredoc.unwrap_or(lead.len())]));
        Line { indent, lead, assignment, assignment_padding: 1, comment, comment_padding: 1, ending }
    }
}

fn depth_change(tokens: &[Token]) -> isize {
    tokens.iter().map(|token| token.kind.depth_change()).sum()
}

/// For each level of indentation, how many of the brackets that began it are still open.
#[derive(Default)]
struct Indents(Vec<usize>);

impl Indents {
    /// The indentation of a line that opens `change` more brackets than it closes.
    fn advance(&mut self, change: isize) -> usize {
        if change > 0 {
            self.0.push(change.unsigned_abs());
            return 2 * (self.0.len() - 1);
        }
        let mut closing = change.unsigned_abs();
        while let Some(open) = self.0.last_mut() {
            if *open > closing {
                *open -= closing;
                break;
            }
            closing -= *open;
            self.0.pop();
        }
        2 * self.0.len()
    }
}

/// Pads each run of lines that have a certain cell, so that those cells start in one column.
fn align<'a>(
    lines: &mut [Line<'a>],
    has_cell: impl Fn(&Line) -> bool,
    mut width_before: impl FnMut(&Line) -> usize,
    padding: impl for<'b> Fn(&'b mut Line<'a>) -> &'b mut usize,
) {
    let mut widths = Vec::new();
    for run in lines.split_mut(|line| !has_cell(line)).filter(|run| run.len() > 1) {
        widths.clear();
        widths.extend(run.iter().map(&mut width_before));
        let widest = widths.iter().copied().max().unwrap_or_default();
        for (line, width) in run.iter_mut().zip(&widths) {
            *padding(line) = widest - width + 1;
        }
    }
}

fn write_cell(source: &str, padding: usize, tokens: &[Token], output: &mut String) {
    let Some(first) = tokens.first() else { return };
    pad(padding, output);
    // Text is copied in runs: only a gap that is wrong ends one.
    let mut copied = first.start as usize;
    let mut before = None;
    for &[left, right] in tokens.array_windows() {
        let wanted = space_between(source, before, left, right.kind);
        let gap = &source.as_bytes()[left.end as usize..right.start as usize];
        if !matches!((wanted, gap), (true, [b' ']) | (false, [])) {
            output.push_str(&source[copied..left.end as usize]);
            pad(usize::from(wanted), output);
            copied = right.start as usize;
        }
        before = Some(left.kind);
    }
    output.push_str(&source[copied..tokens[tokens.len() - 1].end as usize]);
}

fn pad(count: usize, output: &mut String) {
    output.extend(std::iter::repeat_n(' ', count));
}
