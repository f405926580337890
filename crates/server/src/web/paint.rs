//! Text with a terminal's colours, for a page.

use anstream::adapter::WinconBytes;
use anstyle::{AnsiColor, Color, Effects};

use super::prelude::*;

#[derive(Template)]
#[template(path = "parts/painted.html")]
pub(super) struct Painted {
    /// Each text with its classes.
    stretches: Vec<(String, String)>,
}

/// A resource, under a line that unfolds it.
#[derive(Template)]
#[template(path = "parts/fold.html")]
pub(super) struct Fold {
    pub(super) name: String,
    pub(super) verdict: String,
    pub(super) tone: &'static str,
    pub(super) body: Painted,
    pub(super) is_open: bool,
}

impl HtmlSafe for Painted {}
impl HtmlSafe for Fold {}

/// More folds than this start closed.
pub(super) const MOST_OPEN: usize = 10;

/// Other control sequences are dropped.
pub(super) fn paint(text: &str) -> Painted {
    let classes = |style: anstyle::Style| {
        let mut classes = Vec::from_iter(style.get_fg_color().and_then(class_of));
        if style.get_effects().contains(Effects::BOLD) {
            classes.push("bold");
        }
        classes.join(" ")
    };
    let mut reader = WinconBytes::new();
    Painted { stretches: reader.extract_next(text.as_bytes()).map(|(style, text)| (text, classes(style))).collect() }
}

fn class_of(color: Color) -> Option<&'static str> {
    let Color::Ansi(color) = color else { return None };
    Some(match color.bright(false) {
        AnsiColor::Red => "red",
        AnsiColor::Green => "green",
        AnsiColor::Yellow => "yellow",
        AnsiColor::Blue => "blue",
        AnsiColor::Magenta => "magenta",
        AnsiColor::Cyan => "cyan",
        AnsiColor::Black => "gray",
        _ => return None,
    })
}
