//! The shared environment of a new sandbox, and the stories about it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};
use stepback_sandbox::resources::stacks::{StackStatus, Template};
use stepback_sandbox::{Caller, Conditions, Sandbox};

use crate::{Laptop, Server};

#[test]
fn the_templates_in_the_program_are_the_examples() {
    for name in ["environment.yaml", "service.yaml"] {
        let read = |folder: &str| std::fs::read_to_string(format!("{folder}/{name}")).unwrap();
        assert!(
            read("../sandbox/src/shop") == read("../../examples/stacks"),
            "copy examples/stacks/{name} to crates/sandbox/src/shop"
        );
    }
}

#[test]
fn both_incidents_end_with_a_message_that_names_the_cause() {
    Laptop::new().snapshot("incidents", &[("demo shared-quota", ""), ("demo shared-output --prefix other", "")]);
}

#[test]
fn a_stack_is_found_by_its_name_or_arn_with_the_changes_to_its_lists() {
    let laptop = Laptop::new();
    assert_eq!(laptop.json("why shop-production", "")["resources"][0]["exists"], true);
    laptop.run("run examples/env-join.yaml --id join", "");
    laptop.run("run examples/env-leave.yaml --id leave", "");
    let arn =
        laptop.json("sandbox show", "")["resources"]["stacks"].as_object().unwrap().keys().next().unwrap().clone();
    let stack = &laptop.json(&format!("why {arn}"), "")["resources"][0];
    assert_eq!((&stack["type"], &stack["changes"][1]["roles"]), (&json!("stack"), &json!(["altered"])));
    laptop.snapshot("why_stack", &[("why shop-production", "")]);
}

fn cloudformation(server: &Server, action: &str, params: &[(&str, &str)]) -> String {
    let encoded = |text: &str| text.bytes().map(|byte| format!("%{byte:02X}")).collect::<String>();
    let params: String = params.iter().map(|(name, value)| format!("&{name}={}", encoded(value))).collect();
    let body = format!("Action={action}&Version=2010-05-15{params}");
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).expect("the server");
    write!(stream, "POST / HTTP/1.0\r\ncontent-length: {}\r\n\r\n{body}", body.len()).expect("a request");
    let mut reply = String::new();
    stream.read_to_string(&mut reply).expect("a reply");
    reply
}

#[test]
fn a_served_sandbox_answers_the_custom_resource() {
    let laptop = Laptop::new();
    let server = laptop.serve("--speed 200");
    let service = [
        ("StackName", "shop-api"),
        ("TemplateBody", &std::fs::read_to_string("../../examples/stacks/service.yaml").unwrap()),
        ("Parameters.member.1.ParameterKey", "EnvironmentStack"),
        ("Parameters.member.1.ParameterValue", "shop-production"),
        ("Parameters.member.2.ParameterKey", "Workload"),
        ("Parameters.member.2.ParameterValue", "api"),
    ];
    let created = cloudformation(&server, "CreateStack", &service);
    assert!(created.contains("<StackId>"), "{created}");
    let is_saved = || {
        std::thread::sleep(Duration::from_millis(200));
        laptop.run("sandbox show", "").stdout.contains("shop-api  CREATE_COMPLETE")
    };
    assert!((0..300).any(|_| is_saved()));
    assert!(cloudformation(&server, "DescribeStacks", &[("StackName", "shop-production")]).contains("web,api"));
}

/// Puts an environment in Copilot's manner into the sandbox, with one user of the load balancer and the NAT gateways.
fn deploy_copilot(laptop: &Laptop, body: &str, nested: &str) {
    let value = |key: &str, declared: &Value| match key {
        "ALBWorkloads" | "NATWorkloads" => "web",
        _ if key == "Aliases" || key.ends_with("Workloads") => "",
        _ if declared["AllowedValues"].is_array() => "true",
        _ => "demo",
    };
    let template = Template::try_from(body.to_owned()).expect("a template");
    let members: Vec<(String, &str)> =
        (template.document()["Parameters"].as_object().expect("parameters").iter().zip(1..))
            .flat_map(|((key, declared), number)| {
                [("Key", key.as_str()), ("Value", value(key, declared))]
                    .map(|(part, text)| (format!("Parameters.member.{number}.Parameter{part}"), text))
            })
            .collect();
    let mut params =
        vec![("StackName", "demo"), ("TemplateBody", body), ("Capabilities.member.1", "CAPABILITY_NAMED_IAM")];
    params.push(("RoleARN", "arn:aws:iam::123456789012:role/demo"));
    params.extend(members.iter().map(|(name, value)| (name.as_str(), *value)));
    laptop.edit(|account| {
        let now = account.clock;
        account.clock -= Duration::from_secs(3600);
        account.resources_mut().batch = Default::default();
        account.quotas.insert(stepback_sandbox::sample::ADDRESS_QUOTA.into(), 9);
        account.templates.insert("nested".into(), nested.into());
        let mut sandbox = Sandbox::new(account.clone(), Conditions::default());
        sandbox.call(account.clock, &Caller::default(), "cloudformation", "CreateStack", &params).expect("a new stack");
        *account = sandbox.account(now).clone();
        assert_eq!(account.resources.stack("demo").expect("the stack").1.status, StackStatus::CreateComplete);
    });
}

/// A join and a leave end `done` on a copy, with the plan that the original gives.
fn rehearse_on_a_copy(laptop: &Laptop) {
    let requests = [
        "{workflow: env-join, stack: demo, workload: api, uses: [ALBWorkloads, EFSWorkloads], aliases: [api.example.com]}",
        "{workflow: env-leave, stack: demo, workload: web}",
    ];
    let plans = requests.map(|request| laptop.json("plan -", request));
    let (server, file) = (laptop.serve("--lag 0s"), laptop.0.path().join("request.yaml"));
    for (request, plan) in requests.iter().zip(plans) {
        std::fs::write(&file, request).expect("a file");
        let mut command = laptop.command("rehearse --only lag=0s --json --engine direct --region us-east-1");
        let output = command.arg(&file).env("AWS_ENDPOINT_URL", &server.url).output().expect("stepback ends");
        let found: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && found["result"]["outcome"] == "done", "{request}{stderr}{found:#}");
        assert_eq!(found["plan"], plan["plan"], "{request}");
    }
}

#[test]
fn an_environment_with_custom_resources_mappings_and_a_nested_stack_is_rehearsed() {
    let template = std::fs::read_to_string("../../tests/src/copilot/environment.yaml").unwrap();
    let nested = "\nResources:\n  Addons: { Type: AWS::CloudFormation::Stack, Properties: { TemplateURL: nested } }";
    let laptop = Laptop::new();
    deploy_copilot(
        &laptop,
        &template.replace("\nResources:", nested),
        "Resources: { Table: { Type: AWS::DynamoDB::Table } }",
    );
    rehearse_on_a_copy(&laptop);
}

#[test]
#[ignore = "needs the recordings"]
fn each_recorded_copilot_environment_is_rehearsed() {
    let folder = std::path::PathBuf::from(std::env::var("STEPBACK_RECORDINGS").unwrap());
    for name in ["basic-manifest", "custom-security-group", "default-access-log-config", "defaultvpc-flowlogs"] {
        let laptop = Laptop::new();
        let path =
            std::path::Path::new("../..").join(&folder).join(format!("copilot/environments/template-with-{name}.yml"));
        // One of them has `!Ref` where it means `!Sub`. That names no resource, so the sandbox rejects it.
        let template = std::fs::read_to_string(path).unwrap().replace("!Ref 'arn:", "!Sub 'arn:");
        deploy_copilot(&laptop, &template, "");
        rehearse_on_a_copy(&laptop);
    }
}
