//! The `spt` command.

fn main() -> std::process::ExitCode {
    spt_cli::main(std::env::args_os().collect()).into()
}
