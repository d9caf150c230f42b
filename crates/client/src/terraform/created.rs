//! Finds what a change created that still exists, as far as the ledger knows.

use stepback_ledger::{Head, Ledger};
use stepback_model::effect::{Attribute, Effect, Slot};
use stepback_model::error::Result;
use stepback_model::journal::Journal;
use stepback_model::time::Timestamp;

pub async fn creations(ledger: &Ledger, head: &Head, journal: &Journal) -> Result<Vec<Effect>> {
    let (report, mut effects) = (ledger.result(&head.id).await?, answered_writes(journal));
    // A change that runs others has their effects in its result only.
    for effect in [report.created, report.changed, report.left].concat() {
        if !effect.uncertain && !effects.iter().any(|known| known.slot == effect.slot) {
            effects.push(effect);
        }
    }
    let made: Vec<String> =
        effects.iter().filter(|effect| effect.creates()).map(|effect| effect.slot.id.clone()).collect();
    effects.retain(|effect| is_creation(effect, &made));
    for other in ledger.heads().await? {
        let is_later = other.id != head.id && other.undoes.is_none() && other.started_at >= head.started_at;
        if is_later && effects.iter().any(|effect| other.uses.contains(&effect.slot.id)) {
            let later = answered_writes(&*ledger.journal(&other.id).await?);
            effects.retain(|effect| !later.iter().any(|write| removes(write, effect)));
        }
    }
    Ok(effects)
}

/// Unlike the result, this keeps the routes of a new table.
fn answered_writes(journal: &Journal) -> Vec<Effect> {
    let witnesses = journal.witnesses(Timestamp::MAX).into_iter();
    witnesses.map(|witness| witness.slot.set(witness.earlier.into_iter().next().flatten(), witness.value)).collect()
}

/// To Terraform, an association with another value is another resource.
fn is_association(slot: &Slot) -> bool {
    matches!(slot.attribute, Attribute::Holder | Attribute::RouteTable)
}

fn is_creation(effect: &Effect, made: &[String]) -> bool {
    let Some(after) = &effect.after else { return false };
    effect.before.is_none() || (is_association(&effect.slot) && made.contains(after))
}

fn removes(write: &Effect, earlier: &Effect) -> bool {
    let is_replaced = is_association(&write.slot) && write.after != earlier.after;
    (write.deletes() && write.slot.id == earlier.slot.id)
        || (write.slot == earlier.slot && (write.after.is_none() || is_replaced))
}
