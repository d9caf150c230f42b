//! `approve` and `reject`.

use serde_json::Value;

use crate::{ATTACH, Laptop};

fn asking() -> String {
    format!("{ATTACH}approval: true\n")
}

#[test]
fn a_sandbox_change_waits_for_a_later_command() {
    let commands = [
        ("run - --id first", &*asking()),
        ("reject first --reason Friday", ""),
        ("run - --id second", &asking()),
        ("list --outcome awaiting-approval", ""),
        ("show second", ""),
        ("approve second", ""),
        ("approve second", ""),
    ];
    Laptop::new().snapshot("approval", &commands);
}

#[test]
fn on_step_functions_the_task_is_answered_or_its_execution_stopped() {
    let laptop = Laptop::new();
    let server = laptop.serve("--speed 300");
    let request = laptop.0.path().join("request.yaml");
    std::fs::write(&request, asking()).expect("a file");
    let ask = |line: &str| -> Value {
        let mut command = laptop.command(&format!("{line} --engine stepfunctions --region us-east-1 --yes --json"));
        let output = command.env("AWS_ENDPOINT_URL", &server.url).output().expect("stepback ends");
        serde_json::from_slice(&output.stdout).unwrap_or_default()
    };
    for (verb, ends, code) in
        [("reject", "refused", "Rejected"), ("stop", "refused", "Stopped"), ("approve", "done", "")]
    {
        ask(&format!("run {} --id {verb} --detach", request.display()));
        let waits = |_| ask(&format!("show {verb}"))["plan"]["steps"][0].is_object();
        assert!((0..300).any(waits), "`{verb}` never came to wait");
        assert_eq!(ask(&format!("{verb} {verb}"))["outcome"], "done");
        let result = ask(&format!("show {verb}"));
        assert_eq!(
            (
                &result["outcome"],
                result["cause"]["error"]["code"].as_str().or(result["cause"]["code"].as_str()).unwrap_or_default()
            ),
            (&ends.into(), code)
        );
        assert_eq!(result["approval"]["by"].is_string(), verb == "approve");
    }
}
