//! Users' own steps: `--answers`, and a rehearsal that calls none of them.

use serde_json::{Value, json};

use crate::Laptop;

const EXAMPLE: &str = "examples/steps/request.yaml";

#[test]
fn the_example_runs_with_the_samples_answers_and_with_its_own() {
    let laptop = Laptop::new();
    let snapshot = |flags: &str| laptop.json(&format!("run {EXAMPLE}{flags}"), "")["outputs"]["snapshot"].clone();
    assert_eq!(snapshot(""), json!({ "snapshot": "orders-0001" }));
    assert_eq!(snapshot(" --answers examples/steps/answers.yaml"), json!({ "snapshot": "orders-0042" }));
}

#[test]
fn answers_add_targets_and_a_bad_one_is_named() {
    let (laptop, request) = (Laptop::new(), "{ workflow: call, automation: restart, input: { Size: 2 }, undo: none }");
    let run = |answers: &str| {
        let file = laptop.0.path().join("answers.yaml");
        std::fs::write(&file, answers).expect("a file");
        laptop.run(&format!("run - --answers {}", file.display()), request)
    };
    let cases = [
        ("other: {}", 3, "The Automation `restart` does not exist"),
        ("restart: { parameters: [Size], reply: { host: { Id: i-1 } } }", 0, "host.Id: i-1"),
        ("restart: { error: No such host }", 4, "No such host"),
        ("restart: { replay: 1 }", 2, "Did you mean `reply`?"),
        ("[restart]", 2, "The answers are not fields by name"),
        ("", 2, "The file is empty. Write them as in"),
    ];
    for (answers, status, words) in cases {
        let ran = run(answers);
        let text = ran.stdout + &ran.stderr;
        assert!(ran.status == status && text.contains(words), "{answers}: {text}");
    }
}

#[test]
fn a_rehearsal_reads_the_real_targets_and_calls_only_their_stand_ins() {
    let laptop = Laptop::new();
    // The served sandbox is the real account here, and any call of a target would fail.
    let server = laptop.serve("--fault lambda:InvokeFunction:deny --fault *:Start*:deny");
    let rehearse = |undo: &str| {
        let file = laptop.0.path().join("request.yaml");
        std::fs::write(&file, format!("{{ workflow: call, function: take-snapshot, undo: {undo} }}")).expect("a file");
        let flags = "--only lag=0s --json --engine direct --region us-east-1 --answers examples/steps/answers.yaml";
        let mut command = laptop.command(&format!("rehearse {flags}"));
        let output = command.arg(file).env("AWS_ENDPOINT_URL", &server.url).output().expect("stepback ends");
        serde_json::from_slice::<Value>(&output.stdout).expect("JSON")["result"].clone()
    };
    // The real function has a time-out of a minute, and the answers have it take ten.
    let message = rehearse("{ state_machine: undrain }")["cause"]["message"].to_string();
    assert!(message.contains("Task timed out after 60.00 seconds"), "{message}");
    assert_eq!(rehearse("{ state_machine: absent }")["cause"]["code"], "TargetNotFound");
}
