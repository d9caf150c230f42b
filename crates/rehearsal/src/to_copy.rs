//! What a rehearsal must copy from a real account before it can try a request.

use std::collections::BTreeSet;
use std::pin::Pin;

use serde_json::Value;
use stepback_core::Context;
use stepback_model::error::Result;
use stepback_sandbox::Account;

/// Says what a workflow's requests touch, so that a rehearsal can copy that much of a real account.
pub trait Footprint {
    /// Adds what a request with these fields needs. They are JSON, since a transaction's step may hold placeholders.
    fn footprint(fields: &Value, copy: &mut ToCopy);
}

/// A part of an account that stepback knows how to copy. With any of them come VPCs, subnets and their routes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AccountPart {
    /// Addresses, NAT gateways, instances, interfaces and quotas.
    Servers,
    /// Whatever else a VPC may hold.
    VpcContents,
    /// Functions, services and groups that name subnets.
    SubnetUsers,
    /// Every hosted zone, with the records that can concern an address.
    Dns,
    /// Compute environments and job queues.
    Batch,
    /// The unfinished jobs of every queue, and not only of those that the request names.
    AllJobs,
}

/// Copies resources of an added service into the simulated account. It must only read.
pub type Copier =
    Box<dyn for<'a> FnOnce(&'a Context, &'a mut Account) -> Pin<Box<dyn Future<Output = Result<()>> + 'a>>>;

/// What has to be copied for one request.
#[derive(Default)]
pub struct ToCopy {
    pub parts: BTreeSet<AccountPart>,
    /// The DNS names that are copied even if they concern no address.
    pub records: Vec<String>,
    pub stacks: Vec<String>,
    /// The compute environments and queues whose unfinished jobs matter.
    pub with_jobs: BTreeSet<String>,
    pub job_definitions: BTreeSet<String>,
    pub copiers: Vec<Copier>,
    /// Where the copy will differ from the account.
    pub notes: Vec<String>,
}

fn is_placeholder(text: &str) -> bool {
    text.contains("${")
}

impl ToCopy {
    /// Gives a field's text. If a placeholder stands there, it gives nothing, and notes that the copy lacks it.
    pub fn known(&mut self, field: &Value) -> Option<String> {
        let text = field.as_str()?;
        if is_placeholder(text) {
            self.notes.push(format!("What `{text}` names is known only as the change runs, and was not copied"));
            return None;
        }
        Some(text.to_owned())
    }

    /// Adds the DNS record that a field names.
    pub fn record(&mut self, field: &Value) {
        let record = self.known(field);
        self.records.extend(record);
    }

    /// Adds the stack that a field names, with its nested stacks.
    pub fn stack(&mut self, field: &Value) {
        let stack = self.known(field).filter(|stack| !self.stacks.contains(stack));
        self.stacks.extend(stack);
    }

    /// Adds Batch, with the jobs of the environment or queue that a field names. A placeholder may mean any of them.
    pub fn jobs_of(&mut self, field: &Value) {
        self.parts.insert(AccountPart::Batch);
        match field.as_str() {
            Some(name) if is_placeholder(name) => self.parts.extend([AccountPart::AllJobs]),
            name => self.with_jobs.extend(name.and_then(|name| name.rsplit('/').next()).map(str::to_owned)),
        }
    }

    /// Adds the job definition that a field names.
    pub fn job_definition(&mut self, field: &Value) {
        self.job_definitions.extend(field.as_str().filter(|name| !is_placeholder(name)).map(str::to_owned));
    }

    /// Adds a function that copies resources of a service that stepback itself does not know.
    pub fn with(&mut self, copier: impl AsyncFnOnce(&Context, &mut Account) -> Result<()> + 'static) {
        self.copiers.push(Box::new(move |cx, account| Box::pin(copier(cx, account))));
    }
}
