//! Draws a state machine's definition as a Mermaid flowchart.

mod steps;
mod tasks;

use serde_json::Value;

pub fn flowchart(definition: &Value) -> Vec<String> {
    let body = steps::draw(definition).unwrap_or_else(|| tasks::draw(definition));
    ["flowchart TD".to_owned()].into_iter().chain(body.iter().map(|line| format!("  {line}"))).collect()
}

fn states_of(graph: &Value) -> impl Iterator<Item = (&str, &Value)> {
    graph["States"].as_object().into_iter().flatten().map(|(name, state)| (name.as_str(), state))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A state's name without what Mermaid would read as syntax.
fn plain(name: &str) -> String {
    name.replace(|character: char| !character.is_ascii_alphanumeric(), "_")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn without_marks_tasks_are_joined_through_choices_waits_and_maps() {
        let definition = json!({ "StartAt": "Find", "States": {
            "Find": { "Type": "Task", "Next": "AfterFind", "Catch": [{ "Next": "Close" }] },
            "AfterFind": { "Type": "Choice", "Choices": [{ "Next": "Pause" }, { "Next": "EachSweep" }], "Default": "Close" },
            "Pause": { "Type": "Wait", "Next": "AfterFind" },
            "EachSweep": {
                "Type": "Map",
                "ItemProcessor": { "StartAt": "Sweep", "States": { "Sweep": { "Type": "Task", "End": true } } },
                "Catch": [{ "Next": "Close" }],
                "Next": "Find",
            },
            "Close": { "Type": "Task", "Next": "Succeeded" },
            "Succeeded": { "Type": "Succeed" },
        }});
        let expected = [
            "flowchart TD",
            "  Find[Find]",
            "  Sweep[Sweep]",
            "  Close[Close]",
            "  Find --> Close",
            "  Find --> Sweep",
            "  Sweep --> Find",
            "  Sweep -. on error .-> Close",
        ];
        assert_eq!(flowchart(&definition), expected);
    }
}
