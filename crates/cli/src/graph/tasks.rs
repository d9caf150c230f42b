//! Draws a definition's Task states, and the ways between them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::plain;

/// A state, with what it takes over from the Map or Parallel round it.
struct Node<'a> {
    name: &'a str,
    is_task: bool,
    next: Vec<&'a str>,
    on_error: Vec<&'a str>,
}

fn states_of(graph: &Value) -> impl Iterator<Item = (&str, &Value)> {
    graph["States"].as_object().into_iter().flatten().map(|(name, state)| (name.as_str(), state))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn targets(rules: &Value) -> impl Iterator<Item = &str> {
    items(rules).filter_map(|rule| rule["Next"].as_str())
}

fn flatten<'a>(graph: &'a Value, outer_next: &[&'a str], outer_on_error: &[&'a str]) -> Vec<Node<'a>> {
    let own_or = |own: Vec<&'a str>, outer: &[&'a str]| if own.is_empty() { outer.to_vec() } else { own };
    let mut nodes = Vec::new();
    for (name, state) in states_of(graph) {
        let exits = targets(&state["Choices"]).chain(state["Default"].as_str()).chain(state["Next"].as_str());
        let next = own_or(exits.collect(), if state["Type"] == "Fail" { outer_on_error } else { outer_next });
        let on_error = own_or(targets(&state["Catch"]).collect(), outer_on_error);
        let inner: Vec<&Value> = state.get("ItemProcessor").into_iter().chain(items(&state["Branches"])).collect();
        nodes.extend(inner.iter().flat_map(|graph| flatten(graph, &next, &on_error)));
        let next = own_or(inner.iter().filter_map(|graph| graph["StartAt"].as_str()).collect(), &next);
        nodes.push(Node { name, is_task: state["Type"] == "Task", next, on_error });
    }
    nodes
}

/// Finds the Tasks that can run first, from any of these states on.
fn first_tasks<'a>(nodes: &[Node<'a>], from: &[&'a str]) -> BTreeSet<&'a str> {
    let (mut pending, mut seen, mut tasks) = (from.to_vec(), BTreeSet::new(), BTreeSet::new());
    while let Some(name) = pending.pop() {
        match nodes.iter().find(|node| node.name == name).filter(|_| seen.insert(name)) {
            Some(node) if node.is_task => tasks.extend([name]),
            Some(node) => pending.extend(&node.next),
            None => {}
        }
    }
    tasks
}

pub fn draw(definition: &Value) -> Vec<String> {
    let nodes = flatten(definition, &[], &[]);
    let tasks = || nodes.iter().filter(|node| node.is_task);
    let mut lines: Vec<String> = tasks().map(|task| format!("{0}[{0}]", plain(task.name))).collect();
    for task in tasks() {
        let (next, on_error) = (first_tasks(&nodes, &task.next), first_tasks(&nodes, &task.on_error));
        let arrow = |arrow: &str, to: &str| format!("{} {arrow} {}", plain(task.name), plain(to));
        lines.extend(next.iter().map(|to| arrow("-->", to)));
        lines.extend(on_error.difference(&next).map(|to| arrow("-. on error .->", to)));
    }
    lines
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn tasks_are_joined_through_choices_waits_and_maps() {
        let definition = json!({ "StartAt": "Find", "States": {
            "Find": { "Type": "Task", "Next": "AfterFind", "Catch": [{ "Next": "Close" }] },
            "AfterFind": { "Type": "Choice", "Choices": [{ "Next": "Pause" }, { "Next": "EachDelete" }], "Default": "Close" },
            "Pause": { "Type": "Wait", "Next": "AfterFind" },
            "EachDelete": {
                "Type": "Map",
                "ItemProcessor": { "StartAt": "Delete", "States": { "Delete": { "Type": "Task", "End": true } } },
                "Catch": [{ "Next": "Close" }],
                "Next": "Find",
            },
            "Close": { "Type": "Task", "Next": "Succeeded" },
            "Succeeded": { "Type": "Succeed" },
        }});
        let expected = [
            "Find[Find]",
            "Delete[Delete]",
            "Close[Close]",
            "Find --> Close",
            "Find --> Delete",
            "Delete --> Find",
            "Delete -. on error .-> Close",
        ];
        assert_eq!(draw(&definition), expected);
    }
}
