//! A workflow that moves a Lambda alias to another version in steps, built only on stepback's public API.

mod alias;
mod done;
mod service;
mod simulated;
mod update_alias;
mod workflow;

use stepback_core::Function;

/// All of stepback, and this workflow.
pub fn distribution() -> stepback_rehearsal::Distribution {
    let own = [&Function::reads::<service::Aliases>()[..], &[Function::of::<update_alias::UpdateAlias>()]].concat();
    stepback_statemachines::distribution()
        .with_workflow::<workflow::AliasShift>()
        .with_registry(|registry| registry.for_program("alias-shift").in_one_binary("alias-shift-functions", &own))
        .with_simulated(simulated::SimulatedAliases)
}
