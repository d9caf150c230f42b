//! Map and Parallel states.

use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use crate::definition::{Graph, Type};
use crate::execution::{Branch, Visit};
use crate::template::query_error;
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
        self.emit(
            branch,
            &format!("{kind:?}State{}", if result.is_ok() { "Succeeded" } else { "Failed" }),
            Value::Null,
        )?;
        result
    }

    /// What each iteration or branch runs, and its input.
    fn lines<'s>(&self, visit: &Visit<'s>, branch: &Branch) -> Result<Vec<(&'s Graph, Value)>, Thrown> {
        let state = visit.state;
        if state.r#type == Type::Parallel {
            let input = self.arguments(visit, branch)?;
            return Ok(state.graphs.iter().map(|graph| (graph, input.clone())).collect());
        }
        let items = state
            .items
            .as_ref()
            .map_or_else(|| Ok(visit.input.clone()), |items| items.evaluate(&self.scope(visit, branch, None)))?;
        let Value::Array(items) = items else {
            return Err(query_error(format!("The items of Map state '{}' must be an array.", visit.name)));
        };
        let select = |(index, item): (usize, Value)| match &state.item_selector {
            Some(selector) => selector.evaluate(&self.scope(
                visit,
                branch,
                Some(("Map", json!({ "Item": { "Index": index, "Value": item } }))),
            )),
            None => Ok(item),
        };
        state
            .graphs
            .iter()
            .cycle()
            .zip(items.into_iter().enumerate().map(select))
            .map(|(graph, input)| Ok((graph, input?)))
            .collect()
    }

    async fn run_lines(
        &self,
        visit: &Visit<'_>,
        branch: &mut Branch,
        lines: Vec<(&Graph, Value)>,
    ) -> Result<Value, Thrown> {
        let (kind, is_map) = (visit.state.r#type, visit.state.r#type == Type::Map);
        self.emit(
            branch,
            &format!("{kind:?}StateStarted"),
            if is_map { json!({ "length": lines.len() }) } else { Value::Null },
        )?;
        let (variables, last_event) = (&branch.variables, branch.last_event);
        let runs = lines.into_iter().enumerate().map(|(index, (graph, input))| async move {
            let mut line = Branch { variables: variables.clone(), last_event, is_top: false };
            let mark = |line: &mut Branch, what: &str| {
                if is_map {
                    self.emit(line, &format!("MapIteration{what}"), json!({ "index": index, "name": visit.name }))
                } else {
                    Ok(())
                }
            };
            mark(&mut line, "Started")?;
            let result = self.walk(graph, &graph.start_at, input, &mut line).await;
            mark(&mut line, if result.is_ok() { "Succeeded" } else { "Failed" })?;
            result.map(|output| (index, output, line.last_event))
        });
        let at_once =
            if visit.state.max_concurrency == 0 { MOST_AT_ONCE } else { visit.state.max_concurrency.min(MOST_AT_ONCE) };
        // The first failure drops the others where they stand.
        let mut ends: Vec<_> = futures::stream::iter(runs).buffer_unordered(at_once).try_collect().await?;
        branch.last_event = ends.last().map_or(last_event, |(_, _, last_event)| *last_event);
        ends.sort_by_key(|(index, ..)| *index);
        Ok(ends.into_iter().map(|(_, output, _)| output).collect())
    }
}
