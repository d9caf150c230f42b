//! What has to be copied for a request. It reads the JSON form, as a transaction's steps are no whole requests yet.

use std::collections::BTreeSet;
use std::str::FromStr;

use serde_json::Value;
use stepback_model::ids::{DnsName, StackName};

/// VPCs, subnets, route tables and what their routes lead to are always needed.
#[derive(Default)]
pub struct Needs {
    /// Addresses, NAT gateways, instances, interfaces and quotas.
    pub servers: bool,
    /// Whatever else a VPC may hold.
    pub contents: bool,
    /// Functions, services and groups that name subnets.
    pub subnet_users: bool,
    /// Every hosted zone.
    pub dns: bool,
    pub batch: Option<BatchNeeds>,
    pub records: Vec<DnsName>,
    pub stacks: Vec<StackName>,
    pub notes: Vec<String>,
}

#[derive(Default)]
pub struct BatchNeeds {
    /// The environments and queues whose jobs matter.
    names: BTreeSet<String>,
    all_jobs_matter: bool,
    pub job_definitions: BTreeSet<String>,
}

impl BatchNeeds {
    pub fn has(&self, name: &str) -> bool {
        self.all_jobs_matter || self.names.contains(name)
    }
}

fn is_reference(text: &str) -> bool {
    text.contains("${")
}

impl Needs {
    pub fn of(request: &Value) -> Self {
        let mut needs = Self::default();
        let steps = request["steps"].as_array().map_or(std::slice::from_ref(request), Vec::as_slice);
        steps.iter().for_each(|step| needs.add(step));
        needs
    }

    fn add(&mut self, step: &Value) {
        let workflow = step["workflow"].as_str().unwrap_or_default().to_lowercase();
        let family = workflow.split('-').next().unwrap_or_default();
        self.servers |= family != "batch";
        self.contents |= !matches!(family, "batch" | "eip" | "egress" | "subnet" | "env");
        self.subnet_users |= matches!(workflow.as_str(), "network-delete" | "janitor");
        self.dns |= family != "batch" && !matches!(workflow.as_str(), "network-create" | "egress-enable");
        if matches!(family, "batch" | "janitor") {
            let batch = self.batch.get_or_insert_default();
            let names = ["compute_environment", "to", "job_queue"].map(|field| step[field].as_str());
            batch.all_jobs_matter |= family == "janitor" || names.into_iter().flatten().any(is_reference);
            batch.names.extend(names.into_iter().flatten().filter_map(|name| name.rsplit('/').next().map(Into::into)));
            batch.job_definitions.extend(step["canary"].as_str().filter(|name| !is_reference(name)).map(Into::into));
        }
        let record = self.known(&step["dns"]["record"]);
        self.records.extend(record);
        let stack = self.known(&step["stack"]).filter(|stack| !self.stacks.contains(stack));
        self.stacks.extend(stack);
    }

    fn known<T: FromStr>(&mut self, field: &Value) -> Option<T> {
        let text = field.as_str()?;
        if is_reference(text) {
            self.notes.push(format!("What `{text}` names is known only as the change runs, and was not copied"));
        }
        text.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_transaction_needs_what_each_step_does_as_far_as_that_is_known() {
        let dns = json!({ "hosted_zone": "example.com", "record": "www.example.com" });
        let needs = Needs::of(&json!({ "workflow": "transaction", "steps": [
            { "workflow": "eip-attach", "target": "${server.id}", "dns": dns },
            { "workflow": "batch-delete", "compute_environment": "${new.name}" },
            { "workflow": "env-join", "stack": "${new.stack}" },
        ] }));
        assert!(needs.servers && needs.dns && !needs.contents && needs.batch.is_some_and(|batch| batch.has("any")));
        assert_eq!((needs.records.len(), needs.stacks.len(), needs.notes.len()), (1, 0, 1));
    }
}
