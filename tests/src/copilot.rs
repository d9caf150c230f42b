//! Environments and services as AWS Copilot makes them, and the guide for moving a service over.

mod recorded;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use stepback_model::report::Outcome::*;
use stepback_sandbox::resources::RecordSet;
use stepback_sandbox::resources::stacks::Template;

use crate::stacks::*;
use crate::stage::*;

const ENVIRONMENT: &str = "demo-test";
const SERVICE: &str = "demo-test-fe";
const OLD: &str = "EnvControllerAction";
const NEW: &str = "Environment";

const SMALL_ENVIRONMENT: &str = include_str!("copilot/environment.yaml");
const SMALL_SERVICE: &str = "
Resources:
  EnvControllerRole: { Type: AWS::IAM::Role }
  EnvControllerFunction: { Type: AWS::Lambda::Function, Properties: { Role: !GetAtt EnvControllerRole.Arn } }
  EnvControllerAction:
    Type: Custom::EnvControllerFunction
    Properties:
      ServiceToken: !GetAtt EnvControllerFunction.Arn
      EnvStack: demo-test
      EnvVersion: v1.42.0
      Workload: fe
      Parameters: [ALBWorkloads, Aliases]
      Aliases: [example.com]
  Tasks: { Type: AWS::ECS::Service, DependsOn: EnvControllerAction }
  Rule: { Type: X::Y::Z, Properties: { Host: !GetAtt EnvControllerAction.PublicLoadBalancerDNSName } }";

fn document(template: &str) -> Value {
    Template::try_from(template.to_owned()).unwrap().document().clone()
}

fn visit(value: &mut Value, work: &mut impl FnMut(&mut Value)) {
    work(value);
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, work)),
        Value::Object(fields) => fields.values_mut().for_each(|field| visit(field, work)),
        _ => {}
    }
}

/// Deploys with a plausible value for each parameter that has no default, and plays Copilot's controller meanwhile.
async fn deploy(stage: &Stage, name: &str, body: &str, given: &[(&str, &str)]) -> String {
    let template = document(body);
    let value = |key: &str, declared: &Value| match key {
        "AppName" => "demo",
        "EnvName" | "EnvironmentName" => "test",
        "WorkloadName" => "fe",
        "AppDNSName" => "example.com",
        _ if key == "Aliases" || key.ends_with("Workloads") => "",
        _ if declared["AllowedValues"].is_array() => "true",
        _ => "1",
    };
    let declared = template["Parameters"].as_object().into_iter().flatten();
    let lacking =
        declared.filter(|(key, declared)| declared.get("Default").is_none() && given.iter().all(|(own, _)| own != key));
    let parameters: Vec<_> =
        lacking.map(|(key, declared)| (key.as_str(), value(key, declared))).chain(given.iter().copied()).collect();
    stage.begin_deploy(name, body, &parameters, Some(ROLE));
    while stage.stack(name).status.is_in_progress() {
        for request in
            stage.runner.deliver_requests().iter().filter(|request| request.event["LogicalResourceId"] == OLD)
        {
            assert_ne!(
                request.event["RequestType"], "Delete",
                "the old controller would take the service off every list"
            );
            let outputs = stage.stack(ENVIRONMENT).outputs.into_iter().map(|(name, output)| (name, output.value));
            stage.provide(request, "controller", outputs.collect());
        }
        pause(5).await;
    }
    stage.runner.idle().await;
    let stack = stage.stack(name);
    let events =
        stage.simulation.with_account(|account| account.stack_events.values().flatten().cloned().collect::<Vec<_>>());
    let failure = events
        .iter()
        .rfind(|event| event.status.ends_with("FAILED") && !event.reason.iter().any(|own| own.ends_with("cancelled")));
    format!("{}{}", stack.status, stack.reason.map_or(String::new(), |reason| format!(": {reason} {failure:?}")))
}

/// The second deployment of the guide.
fn moved_over(old: &Value) -> Value {
    let (mut new, mut outputs) = (old.clone(), BTreeSet::new());
    let resources = new["Resources"].as_object_mut().unwrap();
    let [controller, ..] =
        [OLD, "EnvControllerFunction", "EnvControllerRole"].map(|name| resources.remove(name).unwrap());
    visit(&mut new, &mut |value| {
        if let Some(rest) = value.as_str().and_then(|text| text.strip_prefix(OLD)) {
            outputs.extend(rest.strip_prefix('.').map(str::to_owned));
            *value = json!(format!("{NEW}{rest}"));
        }
    });
    let token = json!({ "Fn::ImportValue": "stepback-EnvironmentServiceToken" });
    let properties = with(
        controller["Properties"].clone(),
        json!({ "ServiceToken": token, "ServiceTimeout": 1800, "Outputs": outputs }),
    );
    new["Resources"][NEW] = json!({ "Type": "Custom::StepbackEnvironment", "Properties": properties });
    new
}

/// `lists` are as Copilot's controller has left them. Gives those that are not empty after the service is deleted.
fn follow_the_guide(environment: &str, service: &str, lists: &[(&str, &str)]) -> Vec<String> {
    on_stage(async |stage| {
        assert_eq!(deploy(stage, ENVIRONMENT, environment, lists).await, "CREATE_COMPLETE");
        let mut service = document(service);
        visit(&mut service, &mut |value| {
            let name = value.get("Fn::ImportValue").and_then(Value::as_str);
            stage.simulation.with_account(|account| {
                account.exports.extend(name.map(|name| (name.to_owned(), "imported".to_owned())))
            });
        });
        assert_eq!(deploy(stage, SERVICE, &service.to_string(), &[]).await, "CREATE_COMPLETE");
        let (shared, mut own) = (stage.stack(ENVIRONMENT), stage.stack(SERVICE).resources);

        service["Resources"][OLD]["DeletionPolicy"] = json!("Retain");
        assert_eq!(deploy(stage, SERVICE, &service.to_string(), &[]).await, "UPDATE_COMPLETE");
        assert_eq!(deploy(stage, SERVICE, &moved_over(&service).to_string(), &[]).await, "UPDATE_COMPLETE");
        assert_eq!(stage.stack(ENVIRONMENT), shared);
        own.retain(|name, _| !name.starts_with("EnvController"));
        for (name, now) in stage.stack(SERVICE).resources.iter().filter(|(name, _)| *name != NEW) {
            assert_eq!((&now.physical_id, &now.properties), (&own[name].physical_id, &own[name].properties), "{name}");
        }

        let data = stage.simulation.resources().data_stores();
        stage.delete_stack(SERVICE).await;
        let shared_data = data.into_iter().filter(|store| store.id.starts_with("demo-test/"));
        assert_eq!(stage.simulation.resources().data_stores(), Vec::from_iter(shared_data));
        let parameters = stage.stack(ENVIRONMENT).settings.parameters;
        lists.iter().filter(|(name, _)| !parameters[*name].is_empty()).map(|(name, _)| name.to_string()).collect()
    })
}

/// Two workloads join and leave.
fn join_and_leave(environment: &str) {
    on_stage(async |stage| {
        let (template, of_environment) = (document(environment), json!({ "stack": ENVIRONMENT }));
        assert_eq!(deploy(stage, ENVIRONMENT, environment, &[]).await, "CREATE_COMPLETE");
        let at_first = stage.stack(ENVIRONMENT).resources;
        let joining = |workload: &str, uses: &[&str]| {
            let fields = json!({ "stack": ENVIRONMENT, "outputs": ["PublicLoadBalancerDNSName"], "aliases": [format!("{workload}.example.com")] });
            with(join(workload, uses), fields)
        };
        let all = [ALB, "InternalALBWorkloads", EFS, NAT];
        let host =
            stage.done(joining("fe", &all)).await.outputs["PublicLoadBalancerDNSName"].as_str().unwrap().to_owned();
        assert!(!stage.simulation.resources().nat_gateways.is_empty());

        let second = joining("api", &[ALB]);
        let plan = ending(stage.run(with(second.clone(), json!({ "plan_only": true }))).await, Planned).plan.unwrap();
        let has_domain = template["Resources"].get("HTTPSCert").is_some();
        assert_eq!(plan.differences.iter().any(|one| one.field == "demo-test/HTTPSCert"), has_domain, "{plan:#?}");
        let joined = stage.done(second).await;
        ending(stage.amend("undo", &joined).await, Done);

        // The stack's custom resource would have written this record, and would delete it.
        let record = RecordSet {
            name: "fe.example.com.".into(),
            r#type: "CNAME".into(),
            values: [host].into(),
            ..RecordSet::default()
        };
        stage
            .simulation
            .edit(|all| all.hosted_zones.values_mut().next().unwrap().records.extend(has_domain.then_some(record)));
        let leaving = with(leave("fe"), of_environment);
        let names = losses(stage.run(leaving.clone()).await);
        assert_eq!(names, ["data:demo-test/FileSystem"]);
        stage.done(with(leaving, json!({ "accept": names }))).await;
        assert!(stage.stack(ENVIRONMENT).resources.keys().eq(at_first.keys()));
    });
}

#[test]
fn a_service_moves_over_with_copilots_own_properties() {
    let renamed = edited(&edited(SMALL_SERVICE, "EnvStack:", "Stack:"), "Parameters:", "Uses:");
    for service in [SMALL_SERVICE, &renamed] {
        let lists = [(ALB, "fe"), ("Aliases", r#"{"fe":["example.com"]}"#)];
        assert_eq!(follow_the_guide(SMALL_ENVIRONMENT, service, &lists), [""; 0]);
    }
}

#[test]
fn workloads_join_and_leave_an_environment_with_custom_resources() {
    join_and_leave(SMALL_ENVIRONMENT);
}

#[test]
fn the_last_user_of_the_load_balancer_does_not_take_the_records_of_other_workloads_aliases() {
    on_stage(async |stage| {
        let lists = [(ALB, "fe"), ("Aliases", r#"{"fe":["example.com"],"api":["api.example.com"]}"#)];
        deploy(stage, ENVIRONMENT, SMALL_ENVIRONMENT, &lists).await;
        assert_eq!(
            losses(stage.run(with(leave("fe"), json!({ "stack": ENVIRONMENT }))).await),
            ["dns:api.example.com"]
        );
    });
}

#[test]
fn a_join_neither_drops_a_route_of_the_main_table_nor_starts_on_a_subnet_that_is_routed_already() {
    on_stage(async |stage| {
        deploy(stage, ENVIRONMENT, SMALL_ENVIRONMENT, &[]).await;
        let subnet = stage.stack(ENVIRONMENT).resources["Back"].physical_id.clone();
        let main = stage.simulation.resources().table_of(&subnet).unwrap().0.clone();
        let request = with(join("jobs", &[NAT]), json!({ "stack": ENVIRONMENT, "outputs": [] }));
        let routes = ["0.0.0.0/0", "172.16.0.0/12"].map(|to| (to.to_owned(), "tgw-0f000000000000001".to_owned()));
        stage.edit(|all| all.route_tables.get_mut(&main).unwrap().routes.extend(routes)).await;
        assert_eq!(stage.losses(request.clone()).await, [format!("route:{subnet}:172.16.0.0/12")]);
        let association = (subnet, "rtbassoc-0f000000000000001".to_owned());
        stage.edit(|all| all.route_tables.get_mut(&main).unwrap().associations.extend([association])).await;
        assert_eq!(stage.refusal(request).await, ["AlreadyRouted"]);
    });
}
