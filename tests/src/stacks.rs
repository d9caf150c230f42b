//! The example stacks on the sample account, and ways to act on them as somebody else would.

use std::time::Duration;

use serde_json::{Value, json};
use stepback_local::Run;
use stepback_model::report::{Outcome, Report};
use stepback_rehearsal::Subject;
use stepback_sandbox::resources::stacks::Stack;
use stepback_sandbox::sample::*;
use stepback_sandbox::{Account, Caller, Invocation};

use crate::stage::*;
use crate::subjects::subject_on;

pub const ENVIRONMENT_TEMPLATE: &str = include_str!("../../examples/stacks/environment.yaml");
pub const SERVICE_TEMPLATE: &str = include_str!("../../examples/stacks/service.yaml");
pub const SHOP: &str = "shop";
pub const ALB: &str = "ALBWorkloads";
pub const EFS: &str = "EFSWorkloads";
pub const NAT: &str = "NATWorkloads";
/// The parameters that put the example environment in the sample VPC.
pub const IN_SAMPLE_VPC: &[(&str, &str)] = &[("Vpc", VPC), ("PublicSubnetA", PUBLIC_A), ("PublicSubnetB", PUBLIC_B)];
pub const ROLE: &str = "arn:aws:iam::123456789012:role/shop-deploy";

pub fn join(workload: &str, uses: &[&str]) -> Value {
    json!({ "workflow": "env-join", "stack": SHOP, "workload": workload, "uses": uses, "outputs": ["ClusterName"] })
}

pub fn leave(workload: &str) -> Value {
    json!({ "workflow": "env-leave", "stack": SHOP, "workload": workload })
}

/// `template` with `new` in place of `old`, which must be there.
#[track_caller]
pub fn edited(template: &str, old: &str, new: &str) -> String {
    assert!(template.contains(old), "{old}");
    template.replace(old, new)
}

/// The example environment, whose file system goes with its last user as Copilot's does.
pub fn data_template() -> String {
    edited(ENVIRONMENT_TEMPLATE, "    DeletionPolicy: Retain\n    UpdateReplacePolicy: Retain\n", "")
}

/// `account`, an hour after that template was deployed on the sample VPC.
pub fn with_data_stack(account: Account, lists: &[(&str, &str)]) -> Account {
    with_stack(account, &data_template(), lists)
}

fn with_stack(account: Account, template: &str, lists: &[(&str, &str)]) -> Account {
    on_stage_with(account, lagging(0), async |stage| {
        stage.deploy_environment(template, lists).await;
        pause(3600).await;
        stage.simulation.with_account(|account| account.clone())
    })
}

/// Plays on a stage where `template` has been deployed as the shared stack, with these lists.
pub fn on_shop(template: &str, lists: &[(&str, &str)], play: impl AsyncFnOnce(&Stage)) {
    on_stage(async |stage| {
        stage.deploy_environment(template, lists).await;
        play(stage).await;
    });
}

/// Whether the execution has made its plan, and has come to the update.
pub fn is_updating(run: &Run) -> bool {
    run.history().iter().any(|event| event.details["name"] == "UpdateStack")
}

pub async fn until_updating(run: &Run) {
    while !is_updating(run) {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

impl Stage {
    pub fn cloudformation(&self, call: &str, params: &[(&str, &str)]) {
        self.simulation
            .sandbox()
            .call(self.simulation.now(), &Caller::default(), "cloudformation", call, params)
            .unwrap();
    }

    /// Begins to create or update a stack. The parameters that are not given keep their values.
    pub fn begin_deploy(&self, name: &str, template: &str, parameters: &[(&str, &str)], role: Option<&str>) {
        self.runner.export_service_token();
        let old = self.simulation.resources().stack(name).map(|(_, stack)| stack.settings.parameters.clone());
        let kept = old
            .iter()
            .flatten()
            .filter(|(key, _)| template.contains(*key) && !parameters.iter().any(|(own, _)| own == key));
        let all = parameters.iter().copied().chain(kept.map(|(key, value)| (key.as_str(), value.as_str())));
        let member = |(index, (key, value))| {
            [("Key", key), ("Value", value)]
                .map(|(part, text)| (format!("Parameters.member.{}.Parameter{part}", index + 1), text))
        };
        let members: Vec<(String, &str)> = all.enumerate().flat_map(member).collect();
        let mut params =
            vec![("StackName", name), ("TemplateBody", template), ("Capabilities.member.1", "CAPABILITY_NAMED_IAM")];
        params.extend(
            members.iter().map(|(name, value)| (name.as_str(), *value)).chain(role.map(|role| ("RoleARN", role))),
        );
        self.cloudformation(if old.is_some() { "UpdateStack" } else { "CreateStack" }, &params);
    }

    /// Gives the stack's status in the end.
    pub async fn deploy(&self, name: &str, template: &str, parameters: &[(&str, &str)]) -> String {
        self.begin_deploy(name, template, parameters, Some(ROLE));
        self.settled(name).await
    }

    pub async fn settled(&self, name: &str) -> String {
        self.runner.settle_stacks().await;
        self.runner.idle().await;
        self.simulation.resources().stack(name).map_or("DELETE_COMPLETE".into(), |(_, stack)| stack.status.to_string())
    }

    pub async fn deploy_environment(&self, template: &str, lists: &[(&str, &str)]) {
        let parameters = [IN_SAMPLE_VPC, lists].concat();
        assert!(["CREATE_COMPLETE", "UPDATE_COMPLETE"].contains(&&*self.deploy(SHOP, template, &parameters).await));
    }

    pub async fn delete_stack(&self, name: &str) {
        self.cloudformation("DeleteStack", &[("StackName", name)]);
        assert_eq!(self.settled(name).await, "DELETE_COMPLETE");
    }

    /// Makes a template available to nested stacks.
    pub fn put_template(&self, url: &str, body: &str) {
        self.simulation.with_account(|account| account.templates.insert(url.into(), body.into()));
    }

    /// Answers a request with success, as the provider of some other custom resource would.
    pub fn provide(&self, request: &Invocation, physical_id: &str, data: Value) {
        let echoed = ["StackId", "RequestId", "LogicalResourceId"].map(|name| (name, request.event[name].clone()));
        let answer = json!({ "Status": "SUCCESS", "PhysicalResourceId": physical_id, "Data": data });
        let upload = request.upload(with(Value::from_iter(echoed), answer).to_string());
        self.simulation.sandbox().answer(self.simulation.now(), &Caller::default(), &upload).unwrap();
    }

    pub fn stack(&self, name: &str) -> Stack {
        self.simulation.resources().stack(name).unwrap().1.clone()
    }

    pub fn listed(&self, parameter: &str) -> String {
        self.stack(SHOP).settings.parameters[parameter].clone()
    }

    pub fn load_balancer(&self) -> Option<String> {
        self.stack(SHOP).resources.get("LoadBalancer").map(|resource| resource.physical_id.clone())
    }
}

fn subject(lists: &[(&str, &str)], request: Value) -> Subject {
    let account = with_stack(sample_account(), ENVIRONMENT_TEMPLATE, lists);
    subject_on(account, &request)
}

/// The second user of the load balancer, and the first of the NAT gateway.
pub fn join_adding() -> Subject {
    subject(&[(ALB, "web")], with(join("api", &[ALB, NAT]), json!({ "aliases": ["api.example.com"] })))
}

pub fn leave_shared() -> Subject {
    subject(&[(ALB, "web,api")], leave("api"))
}

pub fn leave_last() -> Subject {
    subject(&[(ALB, "web,api"), (NAT, "api")], leave("api"))
}

/// The names by which a refusal's reasons can be accepted.
#[track_caller]
pub fn losses(report: Report) -> Vec<String> {
    let reasons = ending(report, Outcome::Refused).reasons;
    reasons.into_iter().map(|reason| reason.loss.map_or(reason.code, String::from)).collect()
}

/// The example environment with more resources.
pub fn with_resources(resources: &str) -> String {
    edited(ENVIRONMENT_TEMPLATE, "\nResources:", &format!("\nResources:\n{resources}"))
}
