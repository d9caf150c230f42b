//! What `done` means for each of the stock workflows.

mod addresses;
mod batch;
mod batch_delete;
mod batch_replace;
mod egress_disable;
mod egress_enable;
mod eip_attach;
mod eip_release;
mod env_join;
mod env_leave;
mod janitor;
mod network_create;
mod network_delete;
mod networks;
mod shared_stack;
mod subnet_route;
mod transaction;

use stepback_model::request::*;

use crate::{Distribution, Done};

impl Distribution {
    /// The workflows that come with stepback.
    pub fn stock() -> Self {
        let allowances = [
            (Workflow::EipAttach, EipAttach::allowances()),
            (Workflow::EipRelease, EipRelease::allowances()),
            (Workflow::EgressEnable, EgressEnable::allowances()),
            (Workflow::EgressDisable, EgressDisable::allowances()),
            (Workflow::BatchReplace, BatchReplace::allowances()),
            (Workflow::BatchDelete, BatchDelete::allowances()),
            (Workflow::NetworkCreate, NetworkCreate::allowances()),
            (Workflow::NetworkDelete, NetworkDelete::allowances()),
            (Workflow::SubnetRoute, SubnetRoute::allowances()),
            (Workflow::Janitor, Janitor::allowances()),
            (Workflow::EnvJoin, EnvJoin::allowances()),
            (Workflow::EnvLeave, EnvLeave::allowances()),
            (Workflow::Transaction, Transaction::allowances()),
        ];
        Self::new(allowances.map(|(workflow, own)| (workflow.to_string(), own)).into(), done_of)
    }
}

fn done_of(request: &Request) -> Box<dyn Done> {
    match request.goal.clone() {
        Goal::EipAttach(own) => Box::new(own),
        Goal::EipRelease(own) => Box::new(own),
        Goal::EgressEnable(own) => Box::new(own),
        Goal::EgressDisable(own) => Box::new(own),
        Goal::BatchReplace(own) => Box::new(own),
        Goal::BatchDelete(own) => Box::new(own),
        Goal::NetworkCreate(own) => Box::new(own),
        Goal::NetworkDelete(own) => Box::new(own),
        Goal::SubnetRoute(own) => Box::new(own),
        Goal::Janitor(own) => Box::new(own),
        Goal::EnvJoin(own) => Box::new(own),
        Goal::EnvLeave(own) => Box::new(own),
        Goal::Transaction(own) => Box::new(own),
    }
}
