//! The example's own command, and the stock command beside it, on one sandbox.

use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

const OWN: &str = env!("CARGO_BIN_EXE_alias-shift");

struct Laptop(TempDir);

impl Laptop {
    /// Runs a command that must end with `status`, and gives all that it printed.
    fn run(&self, program: &str, line: &str, status: i32) -> String {
        let mut command = Command::new(Path::new(OWN).with_file_name(program));
        command.args(line.split(' ')).stdin(Stdio::null()).env_clear();
        command.env("STEPBACK_ENGINE", "sandbox").env("STEPBACK_SANDBOX", self.0.path());
        command.envs([("AWS_EC2_METADATA_DISABLED", "true"), ("AWS_ENDPOINT_URL", "http://127.0.0.1:0")]);
        command.envs([("AWS_ACCESS_KEY_ID", "dummy"), ("AWS_SECRET_ACCESS_KEY", "dummy")]);
        let output = command.output().expect("a command that the workspace has built");
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert_eq!(output.status.code(), Some(status), "{program} {line}\n{text}");
        text
    }

    fn shows(&self, program: &str, line: &str, status: i32, expected: &str) {
        let text = self.run(program, line, status);
        assert!(text.contains(expected), "{program} {line} does not show {expected:?}:\n{text}");
    }
}

fn laptop() -> Laptop {
    Laptop(TempDir::new().expect("a folder"))
}

#[test]
fn a_shift_is_planned_run_and_undone_and_the_stock_command_shows_it() {
    let laptop = laptop();
    laptop.shows("alias-shift", "plan request.yaml", 0, "Point `checkout:live` at version 1, with 10% to 2");
    laptop.shows("alias-shift", "run request.yaml --id release", 0, "`version 1` -> `version 2`");
    laptop.shows("stepback", "list", 0, "alias-shift");
    laptop.shows("stepback", "show release", 0, "routing of alias `checkout:live`: `version 1` -> `version 2`");
    laptop.shows("stepback", "undo release", 1, "`stepback` has no workflow `alias-shift`");
    laptop.shows("alias-shift", "undo release", 0, "`version 2` -> `version 1`");
}

#[test]
fn the_stock_command_leaves_open_shifts_to_the_example() {
    let (laptop, shift) = (laptop(), "workflow: alias-shift, function: checkout, alias: live, version: 2");
    let save = |name: &str, request: String| {
        std::fs::write(laptop.0.path().join(name), request).expect("a file");
        format!("run {} --id {name}", laptop.0.path().join(name).display())
    };
    let both = save("both", format!("{{ workflow: transaction, steps: [{{ step: shift, {shift} }}] }}"));
    laptop.run("alias-shift", &format!("{both} --fault lambda:UpdateAlias:deny@2-"), 5);
    laptop.shows("stepback", "resume both", 3, "needs the workflow `alias-shift`");
    laptop.run("alias-shift", "undo both", 0);

    laptop.shows("alias-shift", &save("waiting", format!("{{ {shift}, approval: true }}")), 1, "`alias-shift approve ");
    laptop.shows("stepback", "recover", 0, "recover it with the command that has `alias-shift`");
}

#[test]
fn hints_name_the_examples_own_command() {
    laptop().shows(
        "alias-shift",
        "run request.yaml --id release --fault lambda:UpdateAlias:deny@2-",
        5,
        "alias-shift resume release",
    );
}

#[test]
fn the_command_describes_the_workflow() {
    laptop().shows("alias-shift", "graph alias-shift", 0, "ShiftBack");
    laptop().shows("alias-shift", "schema alias-shift", 0, "The published version that it moves to.");
    laptop().shows("alias-shift", "rehearse request.yaml", 0, "lambda:UpdateAlias");
}
