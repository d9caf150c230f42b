//! Map and Parallel states.

use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use crate::definition::{Graph, Type};
use crate::execution::{Branch, Visit, payload_text};
use crate::template::{Template, query_error};
use crate::{Execution, Host, Thrown};

/// The most iterations that an inline Map runs at once.
const MOST_AT_ONCE: usize = 40;

impl<H: Host> Execution<'_, H> {
    pub(crate) async fn fan_out(&self, visit: &Visit<'_>, branch: &mut Branch) -> Result<Value, Thrown> {
        let kind = visit.state.r#type;
        let result = match self.lines(visit, branch) {
            Ok(lines) => self.run_lines(visit, branch, lines).await,
            Err(thrown) => Err(self.noted(thrown, visit, branch)),
        };
        let outcome = if result.is_ok() { "Succeeded" } else { "Failed" };
        self.emit(branch, &format!("{kind:?}State{outcome}"), Value::Null)?;
        result
    }

    /// What each iteration or branch runs, and its input.
    fn lines<'s>(&self, visit: &Visit<'s>, branch: &Branch) -> Result<Vec<(&'s Graph, Value)>, Thrown> {
        let state = visit.state;
        if state.r#type == Type::Parallel {
            let input = Template::evaluate_or(&state.arguments, &self.scope(visit, branch, None), &visit.input)?;
            return Ok(state.graphs.iter().map(|graph| (graph, input.clone())).collect());
        }
        let items = Template::evaluate_or(&state.items, &self.scope(visit, branch, None), &visit.input)?;
        let Value::Array(items) = items else {
            return Err(query_error(format!("The items of Map state '{}' must be an array.", visit.name)));
        };
        let select = |(index, item): (usize, Value)| {
            let context = ("Map", json!({ "Item": { "Index": index, "Value": item } }));
            Template::evaluate_or(&state.item_selector, &self.scope(visit, branch, Some(context)), &item)
        };
        let inputs = items.into_iter().enumerate().map(select);
        state.graphs.iter().cycle().zip(inputs).map(|(graph, input)| Ok((graph, input?))).collect()
    }

    async fn run_lines(
        &self,
        visit: &Visit<'_>,
        branch: &mut Branch,
        lines: Vec<(&Graph, Value)>,
    ) -> Result<Value, Thrown> {
        let (kind, is_map) = (visit.state.r#type, visit.state.r#type == Type::Map);
        let details = if is_map { json!({ "length": lines.len() }) } else { Value::Null };
        self.emit(branch, &format!("{kind:?}StateStarted"), details)?;
        let mark = |line: &mut Branch, what: &str, index: usize| {
            if !is_map {
                return Ok(());
            }
            self.emit(line, &format!("MapIteration{what}"), json!({ "index": index, "name": visit.name }))
        };
        // A line is in here from its start until it has succeeded.
        let mut running: Vec<Option<Branch>> = lines.iter().map(|_| None).collect();
        let parent = &*branch;
        let runs = lines.into_iter().zip(&mut running).enumerate().map(|(index, ((graph, input), slot))| async move {
            let line = slot.insert(parent.fork());
            let run = async {
                mark(line, "Started", index)?;
                let output = self.walk(graph, &graph.start_at, input, line).await?;
                mark(line, "Succeeded", index).map(|()| output)
            };
            let (result, last_event) = (run.await, line.last_event);
            let output = result.map_err(|thrown| (index, thrown, last_event))?;
            *slot = None;
            Ok((index, output, last_event))
        });
        let at_once =
            if visit.state.max_concurrency == 0 { MOST_AT_ONCE } else { visit.state.max_concurrency.min(MOST_AT_ONCE) };
        // The first failure drops the others where they stand.
        let ends: Result<Vec<_>, _> = futures::stream::iter(runs).buffer_unordered(at_once).try_collect().await;
        match ends {
            Ok(mut ends) => {
                branch.last_event = ends.last().map_or(branch.last_event, |(_, _, last_event)| *last_event);
                ends.sort_by_key(|(index, ..)| *index);
                let result = ends.into_iter().map(|(_, output, _)| output).collect();
                payload_text(&result, &format!("The result of state '{}'", visit.name)).map(|_| result)
            }
            Err((failed, thrown, last_event)) => {
                // Each event from here to the state's own failure follows the one that caused it.
                branch.last_event = last_event;
                let mut stopped: Vec<_> =
                    running.into_iter().enumerate().filter_map(|(index, line)| Some((index, line?.inside))).collect();
                stopped.sort_by_key(|(index, _)| *index != failed);
                for (index, inside) in stopped {
                    mark(&mut branch.fork(), if index == failed { "Failed" } else { "Aborted" }, index)?;
                    if let Some(kind @ (Type::Task | Type::Wait | Type::Map | Type::Parallel)) = inside {
                        self.emit(&mut branch.fork(), &format!("{kind:?}StateAborted"), Value::Null)?;
                    }
                }
                Err(thrown)
            }
        }
    }
}
