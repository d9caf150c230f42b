//! The one action that writes. It runs every step of a shift, and the undo.

use aws_sdk_lambda::Client;
use aws_sdk_lambda::types::AliasRoutingConfiguration;
use serde::{Deserialize, Serialize};
use stepback_aws::Classify;
use stepback_core::{ArnList, Attempt, Look, Spec, Write, Written};
use stepback_model::error::{Kind, Result};
use stepback_model::op::Operation;

use crate::alias::{READ, Routing, Shift};

/// An installation shifts only the aliases of the functions that its installer lists.
const SHIFTABLE: ArnList =
    ArnList { parameter: "ShiftableFunctions", what: "the functions whose aliases may be shifted" };

/// Gives the alias the routing `to`, provided that it still has one of those in `from`.
#[derive(Serialize, Deserialize)]
pub struct SetRouting {
    pub shift: Shift,
    pub from: Vec<Routing>,
    pub to: Routing,
}

impl Operation for SetRouting {
    const NAME: &str = "SetRouting";
}

pub struct UpdateAlias;

impl Write for UpdateAlias {
    const SPEC: Spec = Spec::new("UpdateAlias", "Routes an alias that is still as the plan expects")
        .writes("lambda:UpdateAlias", &[SHIFTABLE.scope()])
        .needs(&[READ]);
    type Op = SetRouting;
    /// The revision that was read.
    type Call = Option<String>;

    async fn look(attempt: &Attempt<'_>, op: &SetRouting) -> Result<Look<Self::Call>> {
        let Some(alias) = op.shift.read_warm(&attempt.cx.client(Client::new)).await? else {
            return Ok(Look::Gone(op.shift.to_string()));
        };
        let effect = op.shift.routing().set(Some(alias.routing.to_string()), Some(op.to.to_string()));
        // If somebody else has made the same step, the rollback would not be ours to make either. So that is drift.
        if alias.routing == op.to && (attempt.is_in_doubt() || attempt.job.undoes.is_some()) {
            return Ok(Look::AlreadyApplied(vec![effect]));
        }
        if op.from.contains(&alias.routing) {
            return Ok(Look::Due(alias.revision, Written::of([effect])));
        }
        Ok(Look::Drifted(format!("Alias `{}` now points at {}", op.shift, alias.routing)))
    }

    async fn send(attempt: &Attempt<'_>, op: &SetRouting, revision: Self::Call, _: &mut Written) -> Result<()> {
        // An empty map removes the weights. Leaving the map out would keep them.
        let weights = Some(op.to.weights.clone().into_iter().collect());
        let config = AliasRoutingConfiguration::builder().set_additional_version_weights(weights).build();
        let call =
            attempt.cx.client(Client::new).update_alias().function_name(&op.shift.function).name(&op.shift.alias);
        let reply = call.function_version(&op.to.version).routing_config(config).set_revision_id(revision).send().await;
        reply.classify().map(drop).map_err(|error| match error.code.as_str() {
            // The read was stale, or another update is under way. The next attempt reads again.
            "PreconditionFailedException" | "ResourceConflictException" => error.into_kind(Kind::NotReady),
            _ => error,
        })
    }
}
