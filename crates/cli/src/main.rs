fn main() -> std::process::ExitCode {
    stepback::main("stepback", stepback_client::Distribution::stock())
}
