//! Takes an address off its holder, by the association that is live now.

use stepback_action::{Look, Record, Spec, Turn, Write};
use stepback_aws::Classify;
use stepback_model::effect::{Attribute, Effect, Resource, Slot};
use stepback_model::error::Result;
use stepback_model::facts::Holder;
use stepback_model::op;

use crate::associate_address::holder_effect;
use crate::read::addresses;
use crate::{ec2, iam};

pub struct DisassociateAddress;

impl Write for DisassociateAddress {
    const SPEC: Spec =
        Spec::new("DisassociateAddress", "Takes an address off its holder, by the association that is live now")
            .writes("ec2:DisassociateAddress", &[iam::ASSOCIATIONS])
            .needs(&[addresses::PERMISSIONS]);
    type Op = op::DisassociateAddress;
    type Call = String;

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<String>> {
        let id = turn.resolve(&op.address)?;
        let all = addresses::all(turn.cx).await?;
        let held =
            all.iter().find(|address| address.id == id).and_then(|address| Some((address, address.holder.as_ref()?)));
        Ok(match held {
            None => {
                let slot = Slot::new(Resource::Address, &id, Attribute::Holder);
                let set = turn
                    .undone_entry()
                    .into_iter()
                    .flat_map(|entry| &entry.effects)
                    .filter(|effect| effect.slot == slot);
                Look::Holds(set.map(|effect| -> Effect { slot.clone().set(effect.after.clone(), None) }).collect())
            }
            Some((address, Holder::Seat(seat))) if op.from.allow(seat) => {
                let mut record = Record::of([holder_effect(&id, Some(seat), None)]);
                record.receipt.taken_from = Some(seat.clone());
                Look::Due(address.association.clone().unwrap_or_default(), record)
            }
            Some((address, holder)) => Look::Drifted(format!("Address {} is now held by {holder}", address.label())),
        })
    }

    async fn send(turn: &Turn<'_>, _: &Self::Op, association: String, _: &mut Record) -> Result<()> {
        ec2(turn.cx).disassociate_address().association_id(association).send().await.classify().map(drop)
    }
}
