//! `graph`, and the page that shows it.

use crate::Laptop;

const PAGE: &str = "../../docs/graphs.md";
const INTRODUCTION: &str = "\
# Graphs

<!-- Generated: `INSTA_UPDATE=always cargo test --workspace graph` rewrites this page. -->

What `stepback graph WORKFLOW` prints. A change runs only the steps that its plan needs, from the top down.
If one fails, the undos in the dashed boxes run from there upwards. A box with double sides runs once for each
item, such as a zone or a queue, and a rounded one only waits or checks. A workflow that starts other changes
shows all its tasks instead.
";

fn graph(workflow: impl std::fmt::Display) -> String {
    let ran = Laptop::new().run(&format!("graph {workflow}"), "");
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    ran.stdout
}

#[test]
fn the_page_of_graphs_is_fresh() {
    let section = |workflow| format!("\n## `{workflow}`\n\n```mermaid\n{}```\n", graph(workflow));
    let page = INTRODUCTION.to_owned()
        + &stepback_statemachines::workflows().iter().map(|entry| section(entry.name())).collect::<String>();
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        std::fs::write(PAGE, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(PAGE).unwrap() == page,
        "docs/graphs.md is stale: run `INSTA_UPDATE=always cargo test --workspace graph`"
    );
}

#[test]
fn a_graph_has_steps_undos_and_what_is_irreversible_but_no_plumbing() {
    let graph = graph("batch-delete");
    for line in [
        r#"DetachEnvironment[[DetachEnvironment]] -. undo .-> DetachEnvironment_undo["Reattach"]"#,
        r#"DeleteEnvironment["DeleteEnvironment<br>IRREVERSIBLE"]"#,
        "DisableEnvironment_pair --> AwaitDrain --> DetachEnvironment_pair",
    ] {
        assert!(graph.contains(line), "{line} is not in {graph}");
    }
    for plumbing in ["Lock", "RecordFailure", "AwaitDisabled", "VerifyUndo"] {
        assert!(!graph.contains(plumbing), "{plumbing} is in {graph}");
    }
}
