//! What `-parallelism` asks for.

use std::num::{NonZeroUsize, ParseIntError};
use std::str::FromStr;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Parallelism {
    /// Each provider configuration refreshes as many objects at once as its API takes. All else stays at Terraform's 10.
    #[default]
    Adaptive,
    /// A limit on everything together.
    Exactly(NonZeroUsize),
}

impl Parallelism {
    /// As in Terraform, 0 means the default.
    pub fn of(count: usize) -> Self {
        NonZeroUsize::new(count).map_or(Self::Adaptive, Self::Exactly)
    }

    /// The limit on all that does not adapt.
    pub fn limit(self) -> usize {
        match self {
            Self::Adaptive => oxisol_pacing::BASE,
            Self::Exactly(count) => count.get(),
        }
    }
}

impl FromStr for Parallelism {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        text.parse().map(Self::of)
    }
}
