//! Sets or deletes an `A` record. Deleting the old values and creating the new in one batch makes
//! it a compare-and-swap.

use aws_sdk_route53::error::BuildError;
use aws_sdk_route53::types::{Change, ChangeAction, ChangeBatch, ResourceRecord, ResourceRecordSet, RrType};
use stepback_action::{Condition, Look, Record, Scope, Spec, Turn, Write};
use stepback_aws::Classify;
use stepback_model::effect::{Attribute, Resource, Slot};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::facts;
use stepback_model::op::{self, PlannedRecord};
use stepback_model::time::Seconds;

use crate::{LONGEST_SYNC, read, route53};

pub const A_RECORDS: Scope =
    read::ZONES.when(Condition::AllAmong("route53:ChangeResourceRecordSetsRecordTypes", &["A"]));

pub struct SetRecord;

pub struct Swap {
    pub(crate) from: Option<facts::Record>,
    pub(crate) to: Option<facts::Record>,
}

impl Swap {
    /// Another kind of record keeps a plain one out, and may go on serving what a deletion is to withdraw.
    fn obstacle_in<'a>(&self, found: &'a facts::RecordSlot) -> Option<&'a String> {
        let still_serves = self.from.iter().flat_map(|old| &old.values).any(|ip| found.obstacle_values.contains(ip));
        found.obstacle.as_ref().filter(|_| self.to.is_some() || still_serves)
    }
}

impl Write for SetRecord {
    const SPEC: Spec = Spec::new("SetRecord", "Swaps an `A` record that is still as the plan found it")
        .writes("route53:ChangeResourceRecordSets", &[A_RECORDS])
        .needs(&[read::RECORD_PERMISSIONS]);
    type Op = op::SetRecord;
    type Call = Swap;

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<Swap>> {
        let resolve = |planned: &Option<PlannedRecord>| {
            let unmade = || Error::new(Kind::Failed, "StepOutOfOrder", "The record's address has not been allocated");
            planned.as_ref().map(|planned| planned.resolve(&turn.journal).ok_or_else(unmade)).transpose()
        };
        let swap = Swap { from: resolve(&op.from)?, to: resolve(&op.to)? };
        let slot = Slot::new(Resource::Record, &op.name, Attribute::Value { hosted_zone: op.zone.to_string() });
        let effect = slot.set(swap.from.as_ref().map(ToString::to_string), swap.to.as_ref().map(ToString::to_string));
        let found = read::record(turn.cx, &op.zone, &op.name).await?;
        if let Some(obstacle) = found.as_ref().and_then(|found| swap.obstacle_in(found)) {
            return Ok(Look::Drifted(format!("Record `{}` is now {obstacle}", op.name)));
        }
        let current = found.and_then(|slot| slot.record);
        if current == swap.to {
            return Ok(Look::Holds(vec![effect]));
        } else if current != swap.from {
            return Ok(Look::Drifted(format!(
                "Record `{}` is now {}",
                op.name,
                current.map_or("gone".to_owned(), |record| record.to_string())
            )));
        }
        remember(turn, op, &swap).await?;
        Ok(Look::Due(swap, Record::of([effect])))
    }

    async fn send(turn: &Turn<'_>, op: &Self::Op, swap: Swap, record: &mut Record) -> Result<()> {
        let batch = batch(turn, op, swap)?;
        let reply =
            route53(turn.cx).change_resource_record_sets().hosted_zone_id(&op.zone).change_batch(batch).send().await;
        // Route 53 gives the reasons for a rejected batch in a list of their own.
        let reasons = match reply.as_ref().err().and_then(|error| error.as_service_error()) {
            Some(aws_sdk_route53::operation::change_resource_record_sets::ChangeResourceRecordSetsError::InvalidChangeBatch(error)) => {
                Some([error.message().unwrap_or_default().to_owned(), error.messages().join("; ")].concat())
            }
            _ => None,
        };
        if let Some(reasons) = reasons {
            let lost_the_swap =
                ["not found", "already exists", "do not match"].iter().any(|phrase| reasons.contains(phrase));
            return Err(Error::new(
                if lost_the_swap { Kind::NotReady } else { Kind::Failed },
                "InvalidChangeBatch",
                reasons,
            ));
        }
        record.receipt.id = reply.classify()?.change_info.map(|change| change.id);
        Ok(())
    }
}

/// Notes, before the write, what a later release of these addresses has to know.
async fn remember(turn: &Turn<'_>, op: &op::SetRecord, swap: &Swap) -> Result<()> {
    let ledger = &turn.cx.ledger;
    // Other people put the rest of a pool there, and what an undo puts back.
    let is_ours =
        |ip: &&String| turn.job.undoes.is_none() && !swap.from.as_ref().is_some_and(|old| old.values.contains(*ip));
    for ip in swap.to.iter().flat_map(|record| &record.values).filter(is_ours) {
        ledger.edit_address_records(ip, |known| known.records.extend([(op.zone.clone(), op.name.clone())])).await?;
    }
    let Some(old) = &swap.from else { return Ok(()) };
    let until = Seconds(old.ttl).after(LONGEST_SYNC.after(turn.began));
    for ip in &old.values {
        ledger.edit_address_records(ip, |known| known.cached_until = known.cached_until.max(Some(until))).await?;
    }
    Ok(())
}

pub(crate) fn batch(turn: &Turn<'_>, op: &op::SetRecord, swap: Swap) -> Result<ChangeBatch> {
    build_batch(turn, op, swap).map_err(|error| Error::new(Kind::Failed, "InvalidCall", error.to_string()))
}

fn build_batch(turn: &Turn<'_>, op: &op::SetRecord, swap: Swap) -> Result<ChangeBatch, BuildError> {
    let change = |(action, record): (ChangeAction, facts::Record)| {
        let values = record
            .values
            .iter()
            .map(|value| ResourceRecord::builder().value(value).build())
            .collect::<Result<_, _>>()?;
        let set = ResourceRecordSet::builder().name(format!("{}.", op.name)).r#type(RrType::A).ttl(record.ttl.into());
        Change::builder().action(action).resource_record_set(set.set_resource_records(Some(values)).build()?).build()
    };
    let changes = [swap.from.map(|old| (ChangeAction::Delete, old)), swap.to.map(|new| (ChangeAction::Create, new))];
    let changes = changes.into_iter().flatten().map(change).collect::<Result<_, _>>()?;
    ChangeBatch::builder().comment(format!("stepback change {}", turn.change.id)).set_changes(Some(changes)).build()
}
