//! Hands libFuzzer's inputs to the check that `OXISOL_FUZZ` names.

#![no_main]

use std::sync::LazyLock;

use oxisol_context::Context;
use oxisol_fuzz::{CHECKS, Check};

static CHECK: LazyLock<Check> = LazyLock::new(|| {
    let context = Context::of_process().expect("the current folder must exist");
    let wanted = context.variable("OXISOL_FUZZ").unwrap_or_default();
    CHECKS.iter().find(|(name, _)| *name == wanted).expect("OXISOL_FUZZ must name a check").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    CHECK(input);
});
