//! Puts an address on an instance or interface.

use stepback_action::{Look, Record, Spec, Turn, Write};
use stepback_aws::Classify;
use stepback_model::effect::{Attribute, Effect, Resource, Slot};
use stepback_model::error::{Error, Result};
use stepback_model::facts::{Holder, InstanceState, Seat};
use stepback_model::ids::AllocationId;
use stepback_model::op;

use crate::read::{addresses, targets};
use crate::{ec2, iam, not_ready_on, unreadable};

pub struct AssociateAddress;

pub struct Call {
    address: AllocationId,
    seat: Seat,
    by_instance: bool,
    moves: bool,
}

pub fn holder_effect(address: &AllocationId, before: Option<&Seat>, after: Option<&Seat>) -> Effect {
    Slot::new(Resource::Address, address, Attribute::Holder)
        .set(before.map(Seat::to_string), after.map(Seat::to_string))
}

impl Write for AssociateAddress {
    const SPEC: Spec = Spec::new(
        "AssociateAddress",
        "Puts an address on its target, taking it only from the holder that the plan names",
    )
    .writes("ec2:AssociateAddress", &[iam::any(&["elastic-ip/*", "instance/*", "network-interface/*"])])
    .needs(&[addresses::PERMISSIONS, targets::INSTANCE_PERMISSIONS]);
    type Op = op::AssociateAddress;
    type Call = Call;

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<Call>> {
        let id = turn.resolve(&op.address)?;
        let taken_from = op.taken_by.as_ref().and_then(|step| turn.journal.touched(step)?.receipt.taken_from.as_ref());
        let seat = taken_from.unwrap_or(&op.to);
        let all = addresses::all(turn.cx).await?;
        let Some(address) = all.iter().find(|address| address.id == id) else {
            return match op.address.maker() {
                Some(_) => Err(unreadable("InvalidAllocationID.NotFound", "address", &id)),
                None => Ok(Look::Gone(id.to_string())),
            };
        };
        if address.is_on(seat) {
            return Ok(Look::Holds(vec![holder_effect(&id, op.from.as_ref(), Some(seat))]));
        }
        match (&address.holder, &op.from) {
            (Some(Holder::Seat(holder)), Some(from)) if holder.is(from) => {}
            (Some(holder), _) => {
                return Ok(Look::Drifted(format!("Address {} is now held by {holder}", address.label())));
            }
            (None, Some(from)) if turn.job.undoes.is_some() => {
                return Ok(Look::Drifted(format!("Address {} has been taken off `{from}`", address.label())));
            }
            (None, _) => {}
        }
        let mut effects = vec![holder_effect(&id, op.from.as_ref().filter(|_| address.holder.is_some()), Some(seat))];
        for other in all.iter().filter(|other| other.is_on(seat)) {
            if !op.displaces.contains(&other.id) {
                return Ok(Look::Drifted(format!("`{seat}` now has address {}", other.label())));
            }
        }
        // By the plan rather than by this read, which may not show them.
        effects.extend(
            op.displaces.iter().map(|other| Effect { implied: true, ..holder_effect(other, Some(seat), None) }),
        );
        let mut by_instance = false;
        if let Some(instance) = &seat.instance {
            let found = targets::instance(turn.cx, instance).await?;
            let Some((target, primary)) = found.as_ref().and_then(|target| Some((target, target.live_seat()?))) else {
                return Ok(Look::Gone(instance.to_string()));
            };
            if target.state == Some(InstanceState::Pending) {
                return Err(Error::not_ready(format!("Instance `{instance}` is still pending")));
            }
            by_instance = target.has_one_interface && primary.is(seat);
        }
        Ok(Look::Due(
            Call { address: id, seat: seat.clone(), by_instance, moves: address.holder.is_some() },
            Record::of(effects),
        ))
    }

    async fn send(turn: &Turn<'_>, _: &Self::Op, call: Call, record: &mut Record) -> Result<()> {
        // Left out, `AllowReassociation` would take the address from anybody.
        let request = ec2(turn.cx).associate_address().allocation_id(&call.address).allow_reassociation(call.moves);
        let request = match call.seat.instance.as_ref().filter(|_| call.by_instance) {
            Some(instance) => request.instance_id(instance),
            None => request.network_interface_id(&call.seat.interface).set_private_ip_address(call.seat.private_ip),
        };
        let look_again = not_ready_on(&["InvalidInstanceID", "IncorrectInstanceState", "Resource.AlreadyAssociated"]);
        record.receipt.id = request.send().await.classify().map_err(look_again)?.association_id;
        Ok(())
    }
}
