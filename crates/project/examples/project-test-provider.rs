//! The provider that this package's tests run. It is an example so that `cargo test` builds it.

fn main() -> std::process::ExitCode {
    oxisol_test_provider::main()
}
