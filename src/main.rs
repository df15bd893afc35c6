//! The `pgokit` program.

// It asks for huge pages, without which a large merge spends a third of its time on page faults
// and address translation.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    pgokit::cli_main()
}
