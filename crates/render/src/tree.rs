//! Trees, drawn with lines.

use std::fmt;

pub struct Tree {
    pub label: String,
    pub children: Vec<Tree>,
}

impl Tree {
    pub fn leaf(label: String) -> Self {
        Self { label, children: Vec::new() }
    }

    fn draw(&self, formatter: &mut fmt::Formatter<'_>, margin: &str) -> fmt::Result {
        writeln!(formatter, "{}", self.label)?;
        for (position, child) in self.children.iter().enumerate() {
            let is_last = position + 1 == self.children.len();
            // Terraform pads the line with spaces that do not break.
            let (branch, below) = if is_last { ("└── ", "    ") } else { ("├── ", "│\u{a0}\u{a0} ") };
            write!(formatter, "{margin}{branch}")?;
            child.draw(formatter, &format!("{margin}{below}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Tree {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.draw(formatter, "")
    }
}
