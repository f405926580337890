//! What a provisioner may show of its work and of its failure.

use std::collections::VecDeque;

use itertools::Itertools;

/// How much of a failed command's output its error repeats.
const LINES_KEPT: usize = 40;

pub(super) struct Transcript<'a> {
    show: &'a dyn Fn(&str),
    /// The arguments hold a sensitive or ephemeral value, which any output may repeat.
    is_secret: bool,
    tail: VecDeque<String>,
}

impl<'a> Transcript<'a> {
    pub(super) fn new(show: &'a dyn Fn(&str), is_secret: bool) -> Self {
        if is_secret {
            show("(output is hidden: the arguments hold a sensitive or ephemeral value)");
        }
        Self { show, is_secret, tail: VecDeque::new() }
    }

    /// A line of our own.
    pub(super) fn note(&self, line: &str) {
        if !self.is_secret {
            (self.show)(line);
        }
    }

    /// A line that the command wrote.
    pub(super) fn output(&mut self, line: String) {
        self.note(&line);
        if self.tail.len() == LINES_KEPT {
            self.tail.pop_front();
        }
        self.tail.push_back(line);
    }

    pub(super) fn explain(&self, Failure { summary, particulars }: Failure) -> String {
        if self.is_secret {
            return summary;
        }
        let output =
            if self.tail.is_empty() { String::new() } else { format!("Output:\n{}", self.tail.iter().join("\n")) };
        [summary, particulars, output].iter().filter(|part| !part.is_empty()).join("\n")
    }
}

pub(super) struct Failure {
    pub summary: String,
    /// May hold the arguments' values.
    pub particulars: String,
}

impl<T: Into<String>> From<T> for Failure {
    fn from(summary: T) -> Self {
        Self { summary: summary.into(), particulars: String::new() }
    }
}
