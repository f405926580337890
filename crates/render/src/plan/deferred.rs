//! What a plan leaves to a later round.

use oxisol_model::Deferral;

use crate::text::{Color, Text};

impl Text {
    /// Those of one block that are deferred for the same reason share an entry.
    pub(crate) fn deferrals(&mut self, deferred: &[Deferral]) {
        const MOST_NAMED: usize = 5;
        if deferred.is_empty() {
            return;
        }
        self.push("\n");
        self.paint(Color::BoldYellow, "Deferred to a later round:");
        self.push("\n");
        for alike in deferred.chunk_by(|a, b| a.block == b.block && a.explanation == b.explanation) {
            self.push("\n");
            for deferral in alike.iter().take(MOST_NAMED) {
                self.push("  ");
                self.paint(Color::Yellow, "?");
                self.push(" ");
                self.untrusted_line(&deferral.address);
            }
            if alike.len() > MOST_NAMED {
                writeln!(self, "    and {} more", alike.len() - MOST_NAMED);
            }
            self.push("      ");
            self.untrusted_line(&alike[0].explanation);
        }
    }
}
