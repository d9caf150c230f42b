fn main() -> std::process::ExitCode {
    stepback::main(alias_shift::distribution())
}
