//! Finds what a change created that still exists, as far as the ledger knows.

use stepback_ec2::Attribute;
use stepback_ledger::{Header, Ledger};
use stepback_model::effect::{Effect, Property};
use stepback_model::error::Result;
use stepback_model::journal::Journal;
use stepback_model::time::Timestamp;

pub async fn creations(ledger: &Ledger, header: &Header, journal: &Journal) -> Result<Vec<Effect>> {
    let (report, mut effects) = (ledger.result(&header.id).await?, answered_writes(journal));
    // A change that runs others has their effects in its result only.
    for effect in [report.created, report.changed, report.left].concat() {
        if !effect.uncertain && !effects.iter().any(|known| known.property == effect.property) {
            effects.push(effect);
        }
    }
    let made: Vec<String> =
        effects.iter().filter(|effect| effect.creates()).map(|effect| effect.property.id.clone()).collect();
    effects.retain(|effect| is_creation(effect, &made));
    for other in ledger.headers().await? {
        let is_later = other.id != header.id && other.undoes.is_none() && other.started_at >= header.started_at;
        if is_later && effects.iter().any(|effect| other.uses.contains(&effect.property.id)) {
            let later = answered_writes(&*ledger.journal(&other.id).await?);
            effects.retain(|effect| !later.iter().any(|write| removes(write, effect)));
        }
    }
    Ok(effects)
}

/// Unlike the result, this keeps the routes of a new table.
fn answered_writes(journal: &Journal) -> Vec<Effect> {
    let recent_writes = journal.recent_writes(Timestamp::MAX).into_iter();
    recent_writes.map(|recent| recent.property.set(recent.earlier.into_iter().next().flatten(), recent.value)).collect()
}

/// To Terraform, an association with another value is another resource.
fn is_association(property: &Property) -> bool {
    matches!(Attribute::of(property), Some(Attribute::Holder | Attribute::RouteTable))
}

fn is_creation(effect: &Effect, made: &[String]) -> bool {
    let Some(after) = &effect.after else { return false };
    effect.before.is_none() || (is_association(&effect.property) && made.contains(after))
}

fn removes(write: &Effect, earlier: &Effect) -> bool {
    let is_replaced = is_association(&write.property) && write.after != earlier.after;
    (write.deletes() && write.property.id == earlier.property.id)
        || (write.property == earlier.property && (write.after.is_none() || is_replaced))
}
