fn main() -> std::process::ExitCode {
    stepback_action::serve(stepback_cloudwatch::FUNCTIONS)
}
