//! A simulated AWS account. It answers HTTP requests as the SDKs send them, and is as strict as
//! AWS: dependencies, quotas, pages, throttling, IAM, slow state changes, and reads that lag.
//!
//! It has no clock of its own, and all its randomness comes from a seed.

mod account;
mod batch;
mod cbor;
mod cloudformation;
mod cloudtrail;
mod cloudwatch;
mod conditions;
mod dynamodb;
mod ec2;
mod fault;
mod http;
mod iam;
mod json_services;
mod params;
pub mod resources;
mod route53;
pub mod sample;
pub mod shop;
mod subnet_users;
mod throttle;
mod view;
mod world;
mod xml;

use std::sync::Arc;

pub use account::{Account, FORMAT, UnreadableState};
pub use cloudformation::ExistingStack;
pub use cloudformation::custom::Invocation;
pub use cloudwatch::{Alarm, AlarmState};
pub use conditions::Conditions;
pub use fault::{Fault, Trouble};
pub use http::{Reply, Request};
use jiff::Timestamp;
pub use xml::texts_of;

use crate::http::{Operation, Rejection};
use crate::resources::Resources;
use crate::throttle::Throttle;
use crate::world::World;

/// Who makes a call.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    pub role: String,
    /// Tells apart those who use one role.
    pub session: String,
    /// An IAM policy. Without one, everything is allowed.
    pub policy: Option<Arc<serde_json::Value>>,
}

/// One entry of the call log.
#[derive(Clone, Debug)]
pub struct Call {
    pub at: Timestamp,
    pub caller: Caller,
    /// Such as `ec2:AllocateAddress`.
    pub action: String,
    pub is_write: bool,
    /// The code with which it was rejected.
    pub error: Option<String>,
    /// What a [`Fault`] did to it.
    pub trouble: Option<Trouble>,
    /// For a change of DNS records, when all name servers have it.
    pub in_sync_at: Option<Timestamp>,
    pub before: Arc<Resources>,
    pub after: Arc<Resources>,
}

pub struct Sandbox {
    world: World,
    throttle: Throttle,
    /// Each with the number of calls that it has matched.
    faults: Vec<(Fault, u32)>,
    log: Vec<Call>,
}

impl Sandbox {
    pub fn new(account: Account, conditions: Conditions) -> Self {
        Self {
            world: World::new(account, conditions),
            throttle: Throttle::default(),
            faults: Vec::new(),
            log: Vec::new(),
        }
    }

    /// Replaces the faults. They count calls from now.
    pub fn set_faults(&mut self, faults: impl IntoIterator<Item = Fault>) {
        self.faults = faults.into_iter().map(|fault| (fault, 0)).collect();
    }

    /// The faults that have not struck any call.
    pub fn idle_faults(&self) -> Vec<Fault> {
        self.faults
            .iter()
            .filter(|(fault, matched)| matched < fault.calls.start())
            .map(|(fault, _)| fault.clone())
            .collect()
    }

    /// The account as it really is at `now`, whatever a read would show.
    pub fn account(&mut self, now: Timestamp) -> &mut Account {
        self.world.advance(now);
        &mut self.world.account
    }

    /// Alters resources as somebody else would, so that reads lag behind it.
    pub fn edit(&mut self, now: Timestamp, edit: impl FnOnce(&mut Resources)) {
        self.world.advance(now);
        edit(self.world.resources_mut());
        self.world.remember();
    }

    /// The calls since this was last asked.
    pub fn take_log(&mut self) -> Vec<Call> {
        std::mem::take(&mut self.log)
    }

    /// The requests that CloudFormation has sent to custom resources by `now`, each once. They are
    /// answered through [`Self::answer`].
    pub fn take_invocations(&mut self, now: Timestamp) -> Vec<Invocation> {
        cloudformation::custom::take_invocations(self.account(now))
    }

    /// When AWS next does something by itself, or at once if an invocation waits to be taken. Any
    /// call may bring that forward.
    pub fn next_due(&self) -> Option<Timestamp> {
        let is_waiting = self.world.account.custom_requests.last().is_some_and(|request| !request.is_taken);
        is_waiting.then(|| self.world.now()).or_else(|| world::next_change(self.world.resources()))
    }

    /// Sets what `DescribeExecution` says of an execution that runs elsewhere.
    pub fn note_execution(&mut self, arn: &str, status: &str) {
        self.world.executions.insert(arn.to_owned(), status.to_owned());
    }

    /// Absent when the reply is lost.
    pub fn answer(&mut self, now: Timestamp, caller: &Caller, request: &Request) -> Option<Reply> {
        self.world.advance(now);
        let operation = match Operation::read(request) {
            Ok(operation) => operation,
            Err(reply) => return Some(reply),
        };
        let (action, before) = (operation.action(), self.world.account.resources.clone());
        let trouble = self.trouble_for(&action);
        let named = operation.trail_names(&self.world.account);
        let result = self.admit(&operation, caller, trouble).and_then(|()| operation.perform(&mut self.world, trouble));
        self.world.remember();
        let error = result.as_ref().err().map(|rejection| rejection.code.clone());
        if let Some(mut named) = named {
            let created = result
                .iter()
                .filter_map(|answer| ec2::created_id(answer).or(answer["CreateStackResult"]["StackId"].as_str()));
            named.extend(created.map(str::to_owned));
            self.world.account.trail.record(now, caller, &action, named, error.as_deref());
        }
        self.log.push(Call {
            at: now,
            caller: caller.clone(),
            action,
            is_write: operation.is_write(),
            error,
            trouble,
            in_sync_at: self.world.in_sync_at.take(),
            before,
            after: self.world.account.resources.clone(),
        });
        (trouble != Some(Trouble::LoseReply)).then(|| operation.reply(result))
    }

    /// Makes a call of a service that speaks the query protocol, as an SDK would, faults included.
    /// It gives the reply's XML, which [`texts_of`] reads, or else `Code: message`.
    pub fn call(
        &mut self,
        now: Timestamp,
        caller: &Caller,
        service: &str,
        action: &str,
        params: &[(&str, &str)],
    ) -> Result<String, String> {
        let version =
            http::QUERY_VERSIONS.iter().find(|(known, _)| *known == service).map_or("", |(_, version)| version);
        let mut form = form_urlencoded::Serializer::new(String::new());
        let body = form.extend_pairs([("Action", action), ("Version", version)]).extend_pairs(params).finish();
        let reply = self.answer(now, caller, &Request { body: body.into(), ..Request::default() });
        let (status, body) = reply.map(|reply| (reply.status, reply.text())).ok_or("NoReply: The reply was lost.")?;
        match status {
            200 => Ok(body),
            _ => Err([texts_of(&body, "Code"), texts_of(&body, "Message")].concat().join(": ")),
        }
    }

    fn trouble_for(&mut self, action: &str) -> Option<Trouble> {
        let mut trouble = None;
        for (fault, matched) in self.faults.iter_mut().filter(|(fault, _)| iam::is_like(&fault.action, action)) {
            *matched = matched.saturating_add(1);
            trouble = trouble.or(fault.calls.contains(matched).then_some(fault.trouble));
        }
        trouble
    }

    fn admit(&mut self, operation: &Operation, caller: &Caller, trouble: Option<Trouble>) -> Result<(), Rejection> {
        if trouble == Some(Trouble::Throttle) || !self.throttle.admits(operation, self.world.now()) {
            return Err(operation.throttled());
        }
        let denied = caller.policy.iter().find_map(|policy| {
            operation.accesses(&self.world.account).into_iter().find(|access| !iam::allows(policy, access))
        });
        match (denied, trouble) {
            (Some(access), _) => {
                Err(operation.denied(caller, &format!("{} on resource: {}", access.action, access.resource)))
            }
            (_, Some(Trouble::Deny)) => {
                Err(operation.denied(caller, &format!("{} with an explicit deny", operation.action())))
            }
            (_, Some(Trouble::Error)) => {
                Err(Rejection::with_status(500, "InternalError", "An internal error has occurred."))
            }
            _ => Ok(()),
        }
    }
}
