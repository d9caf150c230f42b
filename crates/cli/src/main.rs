fn main() -> std::process::ExitCode {
    stepback::main(stepback_statemachines::distribution())
}
