//! How often a server is asked what has changed.

use std::time::{Duration, Instant};

/// The pauses of a poll: short at first, since most waits are, yet well within HCP Terraform's 30 requests a second.
pub struct Pace {
    pause: Duration,
    due: Instant,
}

impl Default for Pace {
    fn default() -> Self {
        Self { pause: Self::FIRST, due: Instant::now() + Self::FIRST }
    }
}

impl Pace {
    const FIRST: Duration = Duration::from_millis(8);
    const LONGEST: Duration = Duration::from_secs(2);

    /// Whether it is time for the next request.
    pub fn is_due(&mut self) -> bool {
        let is_due = Instant::now() >= self.due;
        if is_due {
            self.pause = Self::LONGEST.min(self.pause.mul_f32(1.35));
            self.due = Instant::now() + self.pause;
        }
        is_due
    }

    /// Sleeps until the next request is due, or until `is_urgent`.
    pub fn wait(&mut self, is_urgent: impl Fn() -> bool) {
        while !self.is_due() && !is_urgent() {
            std::thread::sleep(self.due.saturating_duration_since(Instant::now()).min(Self::FIRST));
        }
    }
}
