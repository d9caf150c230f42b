//! Draws a workflow's stages, each beside its undos.

use stepback_core::{AnyStage, JobState, Machine};
use stepback_lifecycle::WATCH_STATE;
use stepback_lifecycle::checks::VERIFY_STATE;

use super::plain;

const STYLES: [&str; 2] =
    ["classDef undo fill:none,stroke-dasharray:4", "classDef irreversible stroke:#d33,stroke-width:3px"];

/// One box of the chart, or a pair of boxes in a frame.
struct Node {
    /// What the arrows between stages point at.
    anchor: String,
    lines: Vec<String>,
}

pub fn draw(machine: &Machine) -> Vec<String> {
    let nodes: Vec<Node> = machine.stages().iter().flat_map(nodes).collect();
    let order = nodes.iter().map(|node| node.anchor.as_str()).collect::<Vec<_>>().join(" --> ");
    nodes.into_iter().flat_map(|node| node.lines).chain([order]).chain(STYLES.map(str::to_owned)).collect()
}

fn nodes(stage: &AnyStage) -> Vec<Node> {
    match stage {
        AnyStage::Reversible(state, undos) => vec![pair(state, undos.iter().map(|undo| undo.name))],
        AnyStage::CoveredBy(state, undo) => vec![pair(state, [*undo])],
        AnyStage::Irreversible(state) => {
            let line = boxed(state, &format!("\"{}<br>IRREVERSIBLE\"", plain(state.name))) + ":::irreversible";
            vec![Node { anchor: plain(state.name), lines: vec![line] }]
        }
        AnyStage::Waiting(state) => vec![rounded(state.name)],
        AnyStage::Verify => vec![rounded("Verify"), rounded(VERIFY_STATE), rounded(WATCH_STATE)],
    }
}

/// The box has double sides if the state runs once for each item.
fn boxed(state: &JobState, label: &str) -> String {
    let name = plain(state.name);
    if state.is_map { format!("{name}[[{label}]]") } else { format!("{name}[{label}]") }
}

fn rounded(name: &str) -> Node {
    Node { anchor: plain(name), lines: vec![format!("{0}([{0}])", plain(name))] }
}

/// Without a frame round each pair, the chart would drift sideways with every stage.
fn pair<'a>(state: &JobState, undos: impl IntoIterator<Item = &'a str>) -> Node {
    let name = plain(state.name);
    let (anchor, undos) = (format!("{name}_pair"), undos.into_iter().map(plain).collect::<Vec<_>>().join("<br>"));
    let lines = vec![
        format!("subgraph {anchor}[\" \"]"),
        "  direction LR".to_owned(),
        format!("  {} -. undo .-> {name}_undo[\"{undos}\"]:::undo", boxed(state, &name)),
        "end".to_owned(),
        format!("style {anchor} fill:none,stroke:#999"),
    ];
    Node { anchor, lines }
}
