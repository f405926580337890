//! What a test suite reports while it runs, and its results.

use std::time::{Duration, SystemTime};

use oxisol_syntax::Diagnostics;
use oxisol_value::Str;

use crate::{Plan, State};

/// In rising order of weight: a file has the greatest status of its runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TestStatus {
    Skip,
    Pass,
    /// An assertion does not hold. Later runs go on.
    Fail,
    /// The run could not be judged. The runs that follow from it are skipped.
    Error,
}

impl TestStatus {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Skip => "skip",
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Error => "error",
        }
    }
}

#[derive(Clone, Debug)]
pub struct RunResult {
    pub name: Str,
    pub status: TestStatus,
    pub diagnostics: Diagnostics,
    pub started: SystemTime,
    pub elapsed: Duration,
}

#[derive(Clone, Debug)]
pub struct FileResult {
    pub path: Str,
    pub status: TestStatus,
    pub runs: Vec<RunResult>,
    /// Those that belong to no run.
    pub diagnostics: Diagnostics,
}

/// What a run ended with.
#[derive(Clone, Copy)]
pub enum RunProduct<'a> {
    Plan(&'a Plan),
    State(&'a State),
}

#[derive(Clone, Copy)]
pub enum TestEvent<'a> {
    FileStarted {
        file: &'a str,
    },
    RunStarted {
        file: &'a str,
        run: &'a str,
    },
    RunFinished {
        file: &'a str,
        result: &'a RunResult,
        product: Option<RunProduct<'a>>,
    },
    CleanupStarted {
        file: &'a str,
    },
    /// `run` is the last that applied to the state.
    DestroyStarted {
        file: &'a str,
        run: &'a str,
    },
    /// `left` is what could not be destroyed.
    DestroyFinished {
        file: &'a str,
        run: &'a str,
        diagnostics: &'a Diagnostics,
        left: &'a State,
    },
    FileFinished(&'a FileResult),
}
