//! Each step beside its undos, by the marks that end the comments of a definition's Tasks.

use serde_json::Value;

use super::{plain, states_of};

enum Mark<'a> {
    UndoneBy(&'a str),
    Irreversible,
    /// It only waits or checks.
    ReadOnly,
}

struct Step<'a> {
    name: &'a str,
    mark: Mark<'a>,
    is_map: bool,
}

impl<'a> Step<'a> {
    /// Nothing for an undo, and for the states that open, plan, poll and close.
    fn read((name, state): (&'a str, &'a Value)) -> Option<Self> {
        let processor = &state["ItemProcessor"];
        let first = processor["StartAt"].as_str().map(|first| (first, &processor["States"][first]));
        let (name, task) = first.unwrap_or((name, state));
        let last_sentence = task["Comment"].as_str()?.rsplit(". ").next()?;
        let takes_jobs = task["Arguments"].to_string().contains(&format!("$jobs.{name}["));
        let mark = match last_sentence.strip_prefix("Undo: ") {
            Some(undos) => Mark::UndoneBy(undos),
            None if last_sentence == "Irreversible" => Mark::Irreversible,
            None if last_sentence.starts_with("Undoes ") => return None,
            None if takes_jobs || first.is_some() || name == "Verify" => Mark::ReadOnly,
            None => return None,
        };
        Some(Self { name, mark, is_map: first.is_some() })
    }

    /// What the arrows between steps point at.
    fn anchor(&self) -> String {
        plain(self.name) + if matches!(self.mark, Mark::UndoneBy(_)) { "_pair" } else { "" }
    }

    fn lines(&self) -> Vec<String> {
        let name = plain(self.name);
        let (open, close) = if self.is_map { ("[[", "]]") } else { ("[", "]") };
        match self.mark {
            // Without a frame round each pair, the chart drifts sideways with every step.
            Mark::UndoneBy(undos) => {
                let undos = undos.split(", ").map(plain).collect::<Vec<_>>().join("<br>");
                vec![
                    format!("subgraph {}[\" \"]", self.anchor()),
                    "  direction LR".to_owned(),
                    format!("  {name}{open}{name}{close} -. undo .-> {name}_undo[\"{undos}\"]:::undo"),
                    "end".to_owned(),
                    format!("style {} fill:none,stroke:#999", self.anchor()),
                ]
            }
            Mark::Irreversible => vec![format!("{name}{open}\"{name}<br>IRREVERSIBLE\"{close}:::irreversible")],
            Mark::ReadOnly => vec![format!("{name}([{name}])")],
        }
    }
}

/// Nothing if the definition has no marks. Its states stand in the order in which they run.
pub fn draw(definition: &Value) -> Option<Vec<String>> {
    let steps: Vec<Step<'_>> = states_of(definition).filter_map(Step::read).collect();
    if steps.iter().all(|step| matches!(step.mark, Mark::ReadOnly)) {
        return None;
    }
    let order = steps.iter().map(Step::anchor).collect::<Vec<_>>().join(" --> ");
    let styles = ["classDef undo fill:none,stroke-dasharray:4", "classDef irreversible stroke:#d33,stroke-width:3px"];
    Some(steps.iter().flat_map(Step::lines).chain([order]).chain(styles.map(str::to_owned)).collect())
}
