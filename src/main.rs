use std::process::ExitCode;

fn main() -> ExitCode {
    lumper::install_tls_provider();
    lumper::cli::main()
}
