use stepback_statemachines::{binaries, workflows_without_planners};

fn main() -> std::process::ExitCode {
    stepback_core::serve(&binaries::security_groups(), workflows_without_planners())
}
