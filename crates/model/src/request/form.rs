//! The whole of one workflow's request: the workflow's own fields together with the common ones.

use serde_json::{Map, Value, json};

use super::common::Common;
use super::declaration::{Declaration, FieldDeclaration};
use super::declared::Declared;
use super::fields::Fields;
use crate::error::{Error, Result};

/// The common field that only a deletion may have.
const SWEEP: &str = "sweep";

/// What the reader, the schema and the reference need to know about a workflow.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    /// The workflow's name, such as `eip-attach`.
    pub name: &'static str,
    /// Whether the janitor may start it, which adds the field `sweep`.
    pub is_deletion: bool,
    /// Whether it may be a step of a transaction.
    pub may_be_step: bool,
    // Building every workflow's declaration would double the time that a function takes to start.
    own: fn() -> &'static Declaration,
    read: fn(&mut Fields<'_>) -> Option<Value>,
    reload: fn(&Map<String, Value>) -> serde_json::Result<Value>,
}

impl Form {
    /// The form of a workflow that makes one change, and that the janitor does not start.
    pub fn of<T: Declared>(name: &'static str) -> Self {
        Self {
            name,
            own: T::declaration,
            is_deletion: false,
            may_be_step: true,
            read: |fields| Some(json!(T::read(fields)?)),
            reload: |stored| Ok(json!(T::deserialize(stored)?)),
        }
    }

    /// The workflow's own fields.
    pub fn own(&self) -> &'static Declaration {
        (self.own)()
    }

    /// Reads the workflow's own fields, and gives them as they are stored.
    pub(super) fn read_own(&self, fields: &mut Fields<'_>) -> Option<Map<String, Value>> {
        serde_json::from_value((self.read)(fields)?).ok()
    }

    /// The stored fields once more, in the order in which the workflow writes them.
    pub fn in_declared_order(&self, stored: &Map<String, Value>) -> Result<Map<String, Value>> {
        (self.reload)(stored).and_then(serde_json::from_value).map_err(|error| Error::unreadable("The request", error))
    }

    /// Whether its requests may have tags in place of ids.
    pub fn takes_tags(&self) -> bool {
        self.own().fields.iter().any(FieldDeclaration::takes_tags)
    }

    /// Every field of its request, apart from `workflow`.
    pub fn declaration(&self) -> Declaration {
        let mut all = self.own().clone();
        all.extend(Common::declaration());
        if self.is_deletion { all } else { all.without(SWEEP) }
    }

    /// Reads the common fields of its request.
    pub(super) fn read_common(&self, fields: &mut Fields<'_>) -> Option<Common> {
        if !self.is_deletion {
            fields.hide(SWEEP);
        }
        let common = Common::read(fields)?;
        if common.options.within.is_some() && !self.may_be_step {
            fields.problem(format!("`{}` cannot be a step of a transaction", self.name), "Remove `within`");
        }
        Some(common)
    }
}
