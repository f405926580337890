fn main() -> std::process::ExitCode {
    oxisol_test_provider::main()
}
