//! The one value that describes a build of stepback.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use stepback_local::{Runner, Simulation};
use stepback_model::request::Request;
use stepback_sandbox::{Account, Conditions, Service, Services};

use crate::intent::{Allowances, Done};

/// The workflows that a program has, what `done` means for each, and the services that it adds to the sandbox.
#[derive(Clone)]
pub struct Distribution {
    allowances: Arc<BTreeMap<String, Allowances>>,
    done_of: fn(&Request) -> Box<dyn Done>,
    services: Services,
}

impl Distribution {
    pub(crate) fn new(allowances: BTreeMap<String, Allowances>, done_of: fn(&Request) -> Box<dyn Done>) -> Self {
        Self { allowances: allowances.into(), done_of, services: Services::default() }
    }

    /// Adds a simulated service.
    #[must_use]
    pub fn with_service(self, service: impl Service) -> Self {
        Self { services: self.services.with(service), ..self }
    }

    /// The simulated services that have been added.
    pub fn services(&self) -> &Services {
        &self.services
    }

    /// Puts an account in a sandbox that has the added services.
    pub fn simulate(&self, account: Account, conditions: Conditions) -> Simulation {
        Simulation::with_services(account, conditions, self.services.clone())
    }

    /// Runs its state machines and functions against a sandbox.
    pub fn runner(&self, simulation: &Simulation, prefix: &str) -> Rc<Runner> {
        Runner::simulated(simulation, prefix)
    }

    pub(crate) fn done(&self, request: &Request) -> Box<dyn Done> {
        (self.done_of)(request)
    }

    /// A workflow that it does not have is allowed nothing.
    pub(crate) fn allowances(&self, workflow: impl ToString) -> Allowances {
        self.allowances.get(&workflow.to_string()).copied().unwrap_or_default()
    }

    /// What the workflow of the execution with this ARN is allowed.
    pub(crate) fn allowances_of_execution(&self, arn: &str) -> Allowances {
        let own = self.allowances.iter().filter(|(workflow, _)| arn.contains(&format!("-{workflow}:")));
        own.max_by_key(|(workflow, _)| workflow.len()).map(|(_, allowances)| *allowances).unwrap_or_default()
    }
}
