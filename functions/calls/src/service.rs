//! How the targets of a step are read before it is planned.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use stepback_core::{ArnList, Context, LedgerAccess, Service, Spec, Undo, UndoFindings};
use stepback_model::change::Change;
use stepback_model::effect::{Observed, Property, RecentWrite};
use stepback_model::error::{Error, NO_WAY_BACK, Result};
use stepback_model::ids::LockKey;

use crate::actions::CallOp;
use crate::callable::{CALLABLE_TARGETS, is_refusal};
use crate::targets::{self, READ_TARGETS};

/// Users' own steps, as a service.
pub struct Calls;

/// The calls that a request would make. A wait makes none.
#[derive(Default)]
pub struct Query {
    pub step: Option<CallOp>,
    pub undo: Option<CallOp>,
    pub locks: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Facts {
    /// Each reason why the step or its undo cannot be called.
    pub refusals: Vec<Error>,
}

/// Only the user knows what a step alters, so nothing is read back.
impl Observed for Facts {
    fn value(&self, _: &Property) -> Option<Option<String>> {
        None
    }
}

impl Service for Calls {
    const RESOLVE: Spec = Spec::new("ResolveCall", "Names the locks that the step asks for").ledger(LedgerAccess::None);
    const INSPECT: Spec = Spec::new("InspectCall", "Checks that the step and its undo may be called")
        .needs(&[READ_TARGETS])
        .knowing(&[CALLABLE_TARGETS, ArnList::PASSABLE_ROLES]);
    const VERIFY: Spec = Spec::new("VerifyCall", "Checks that the change may go on");

    type Query = Query;
    type Facts = Facts;

    fn locks(query: &Query, _: &Facts) -> BTreeSet<LockKey> {
        query.locks.iter().map(|name| LockKey::of("named", name)).collect()
    }

    async fn inspect(cx: &Context, change: &Change, query: &Query, _: &[RecentWrite]) -> Result<Facts> {
        let mut facts = Facts::default();
        for call in query.step.iter().filter(|_| change.undoes.is_none()).chain(&query.undo) {
            match Box::pin(targets::prepare(cx, change, &call.target, &call.input, call.inherits_input)).await {
                Ok(_) => {}
                Err(error) if is_refusal(&error) => facts.refusals.push(error),
                Err(error) => return Err(error),
            }
        }
        Ok(facts)
    }

    async fn observe(_: &Context, _: &Query, _: &[&Property]) -> Result<Facts> {
        Ok(Facts::default())
    }

    fn check_undo(_: &Undo<'_>, facts: &Facts) -> UndoFindings {
        let obstacles = facts.refusals.iter().map(|why| Error::conflict(NO_WAY_BACK, &why.message).hint(&why.hint));
        UndoFindings { obstacles: obstacles.collect(), ..UndoFindings::default() }
    }
}
