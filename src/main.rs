//! The `pgokit` program.

fn main() -> std::process::ExitCode {
    pgokit::cli_main()
}
