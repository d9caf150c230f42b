//! Lets another crate add a simulated service.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use crate::Account;
use crate::http::{Answer, Request};
use crate::resources::AddedResource;
use crate::world::World;

/// Some calls of an AWS service that answers in JSON.
///
/// The sandbox applies faults, IAM policies and throttling before [`Self::perform`] runs. It also logs the call, and
/// records a write in CloudTrail. A call is a write unless its name begins with `Describe`, `Get`, `List`, `Lookup` or
/// `Query`.
pub trait SimulatedService: Send + Sync + 'static {
    /// The prefix of its IAM actions, such as `lambda`.
    fn name(&self) -> &'static str;

    /// The names of its calls, such as `UpdateAlias`. A fault may name any of them.
    fn calls(&self) -> &'static [&'static str];

    /// Reads a request for one of its calls. Any other request is left to the built-in services.
    fn recognise(&self, request: &Request) -> Option<ServiceCall>;

    /// Carries out a call that has been admitted.
    fn perform(&self, call: &ServiceCall, state: &mut ServiceState<'_>) -> Answer;

    /// Adds its share of the resources that a new sandbox starts with.
    fn add_samples(&self, account: &mut Account);

    /// The rate above which each of its calls is throttled.
    fn calls_per_second(&self) -> f64 {
        15.0
    }
}

/// A request that a [`SimulatedService`] has recognised.
#[derive(Clone, Debug)]
pub struct ServiceCall {
    /// One of [`SimulatedService::calls`].
    pub name: &'static str,
    /// The id of the resource that it reads or writes. CloudTrail finds a write by it.
    pub resource_id: String,
    /// The end of the ARN that the caller's policy must allow, such as `function:checkout`.
    pub iam_resource: String,
    /// Whatever else [`SimulatedService::perform`] needs from the request.
    pub input: Value,
}

/// The part of the account that a [`SimulatedService`] works on.
pub struct ServiceState<'a>(pub(crate) &'a mut World);

impl ServiceState<'_> {
    /// The account as it really is. A write checks its conditions against this.
    pub fn account(&self) -> &Account {
        &self.0.account
    }

    /// The added resources as a read sees them, which may be as they were some seconds ago.
    pub fn lagging_resources(&mut self) -> BTreeMap<String, AddedResource> {
        self.0.stale_view().added.clone()
    }

    /// The added resources, for a write to alter.
    pub fn resources_mut(&mut self) -> &mut BTreeMap<String, AddedResource> {
        &mut self.0.resources_mut().added
    }

    /// The simulated time.
    pub fn now(&self) -> Timestamp {
        self.0.now()
    }

    /// A UUID that is new in this account, and the same in every replay.
    pub fn new_uuid(&mut self) -> String {
        self.0.new_uuid()
    }
}

/// The services that have been added to the built-in ones.
#[derive(Clone, Default)]
pub struct Services(Vec<Arc<dyn SimulatedService>>);

impl Services {
    #[must_use]
    pub fn with(mut self, service: impl SimulatedService) -> Self {
        self.0.push(Arc::new(service));
        self
    }

    /// Adds the sample resources of each service.
    pub fn add_samples(&self, account: &mut Account) {
        self.0.iter().for_each(|service| service.add_samples(account));
    }

    pub(crate) fn actions(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|service| service.calls().iter().map(|call| format!("{}:{call}", service.name())))
    }

    pub(crate) fn recognise(&self, request: &Request) -> Option<(Arc<dyn SimulatedService>, ServiceCall)> {
        self.0.iter().find_map(|service| Some((service.clone(), service.recognise(request)?)))
    }
}
