//! A state machine's input: a request, or an order about an earlier change.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::common::{RunOptions, losses};
use super::declared::Declared;
use super::decode::LONGEST_FILE_BYTES;
use super::fields::{Fields, invalid};
use super::format::FieldType;
use super::origin::Origin;
use super::whole::Request;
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
    /// Calls off the revert of a change that has `revert_after`.
    Keep {
        keep: ChangeId,
    },
    /// Undoes such a change, provided that its revert is pending and due.
    Revert {
        revert: ChangeId,
    },
    /// Takes over a change whose execution has died, provided that it still has this epoch.
    Recover {
        recover: ChangeId,
        epoch: u32,
    },
}

impl Input {
    /// Reads an order about an earlier change. It gives `None` for any other object, which may be a request.
    pub fn read_order(value: &Value) -> Result<Option<Self>, Vec<Error>> {
        if value.to_string().len() > LONGEST_FILE_BYTES {
            return Err(vec![invalid("The request is larger than 128 KiB", "Split the request")]);
        }
        let mut fields = Fields::new(value)?;
        let id = |fields: &mut Fields<'_>, name| ChangeId::format().read(fields, name);
        let input = if fields.has("undo") {
            let options = RunOptions::read(&mut fields);
            let accept = losses().read(&mut fields, "accept").unwrap_or_default();
            id(&mut fields, "undo").zip(options).map(|(undo, options)| Self::Undo { undo, options, accept })
        } else if fields.has("resume") {
            id(&mut fields, "resume").map(|resume| Self::Resume { resume })
        } else if fields.has("abandon") {
            id(&mut fields, "abandon").map(|abandon| Self::Abandon { abandon })
        } else if fields.has("stop") {
            id(&mut fields, "stop").map(|stop| Self::Stop { stop })
        } else if fields.has("keep") {
            id(&mut fields, "keep").map(|keep| Self::Keep { keep })
        } else if fields.has("revert") {
            id(&mut fields, "revert").map(|revert| Self::Revert { revert })
        } else if fields.has("recover") {
            fields.require("epoch", "1");
            let epoch = u32::format().read(&mut fields, "epoch");
            id(&mut fields, "recover").zip(epoch).map(|(recover, epoch)| Self::Recover { recover, epoch })
        } else {
            return Ok(None);
        };
        // Any order may say who gives it and why. An undo has read that among its options.
        if !fields.has("undo") {
            Origin::read(&mut fields);
        }
        fields.finish(input).map(Some)
    }
}

impl From<Request> for Input {
    fn from(request: Request) -> Self {
        Self::Request(Box::new(request))
    }
}
