fn main() -> std::process::ExitCode {
    let registry = alias_shift::distribution().registry();
    stepback_core::serve(&Vec::from_iter(registry.functions().copied()), &registry.workflows)
}
