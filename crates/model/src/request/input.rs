//! A state machine's input: a request, or an order about an earlier change.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::common::read_accept;
use super::fields::Fields;
use super::{LONGEST_FILE_BYTES, Request, RunOptions, Workflow, fields_of, guards, invalid};
use crate::error::Error;
use crate::ids::ChangeId;

/// Whatever a workflow's state machine may be started with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Input {
    Request(Box<Request>),
    Undo {
        undo: ChangeId,
        #[serde(flatten)]
        options: RunOptions,
        /// The losses that the undo may cause. What the undone request accepted does not count.
        #[serde(skip_serializing_if = "BTreeSet::is_empty")]
        accept: BTreeSet<String>,
    },
    Resume {
        resume: ChangeId,
    },
    Abandon {
        abandon: ChangeId,
    },
    /// Asks a running change to roll back.
    Stop {
        stop: ChangeId,
    },
    /// Takes over a change whose execution has died, provided that it still has this epoch.
    Recover {
        recover: ChangeId,
        epoch: u32,
    },
}

impl Input {
    /// A request may leave out `workflow`, since the state machine implies it.
    pub fn from_value(value: &Value, workflow: Workflow) -> Result<Self, Vec<Error>> {
        if value.to_string().len() > LONGEST_FILE_BYTES {
            return Err(vec![invalid("The request is larger than 128 KiB", "Split the request")]);
        }
        let mut fields = Fields::new(fields_of(value)?);
        let input = if fields.has("undo") {
            let (options, accept) = (RunOptions::read(&mut fields), read_accept(&mut fields));
            for problem in guards::problems_of_undo(fields_of(value)?) {
                fields.problem(problem.message, problem.hint);
            }
            fields.optional("undo").map(|undo| Self::Undo { undo, options, accept })
        } else if fields.has("resume") {
            fields.optional("resume").map(|resume| Self::Resume { resume })
        } else if fields.has("abandon") {
            fields.optional("abandon").map(|abandon| Self::Abandon { abandon })
        } else if fields.has("stop") {
            fields.optional("stop").map(|stop| Self::Stop { stop })
        } else if fields.has("recover") {
            fields.require("epoch", "1");
            let epoch = fields.optional_with("epoch", |text| text.parse().map_err(|_| "write a whole number".into()));
            fields.optional("recover").zip(epoch).map(|(recover, epoch)| Self::Recover { recover, epoch })
        } else {
            let mut named = fields_of(value)?.clone();
            named.entry("workflow").or_insert(workflow.to_string().into());
            let request = Request::from_value(&named.into())?;
            if request.workflow() != workflow {
                let message =
                    format!("`workflow` is `{}`, but this state machine runs `{workflow}`", request.workflow());
                return Err(vec![invalid(message, "Start the state machine of that workflow")]);
            }
            return Ok(Self::Request(Box::new(request)));
        };
        match (input, fields.finish()) {
            (Some(input), problems) if problems.is_empty() => Ok(input),
            (_, problems) => Err(problems),
        }
    }
}

impl From<Request> for Input {
    fn from(request: Request) -> Self {
        Self::Request(Box::new(request))
    }
}
