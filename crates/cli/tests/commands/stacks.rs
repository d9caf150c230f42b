//! The shared environment of a new sandbox, and the stories about it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::json;

use crate::{Laptop, Server};

#[test]
fn the_templates_in_the_program_are_the_examples() {
    for name in ["environment.yaml", "service.yaml"] {
        let read = |folder: &str| std::fs::read_to_string(format!("{folder}/{name}")).unwrap();
        assert!(
            read("src/shop") == read("../../examples/stacks"),
            "copy examples/stacks/{name} to crates/cli/src/shop"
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
