//! Plans `eip-detach`: check what relies on the address, and disassociate it.

use serde_json::json;
use stepback_core::Draft;
use stepback_ec2::actions::{AssociateAddressOp, DisassociateAddressOp};
use stepback_ec2::facts::{Address, Facts, Holder, Seat, Target};
use stepback_ec2::losses;
use stepback_model::op::Ref;

use super::fields::EipDetach;
use super::stages::Stages;
use crate::addresses;

pub fn plan(draft: &mut Draft<'_, Facts>, stages: &Stages, request: &EipDetach) {
    let Some(address) = addresses::find(draft, &request.address) else {
        return addresses::refuse_missing(draft, &request.address);
    };
    draft.plan.outputs = json!({ "allocation_id": address.id, "public_ip": address.ip });
    let label = address.label();
    let seat = match &address.holder {
        None => return,
        Some(Holder::Seat(seat)) if request.from.allow(seat) => seat,
        Some(holder) => {
            let hint = "Only an instance or interface that is listed in `from` gives its address up";
            return draft.refuse("AddressInUse", format!("Address {label} is held by {holder}"), hint);
        }
    };
    check_may_leave(draft, address, seat);

    let (stage, id) = (stages.disassociate, Ref::Existing(address.id.clone()));
    let op = DisassociateAddressOp { address: id.clone(), from: request.from.clone(), named_by: None };
    let taken_by = Some(stage.key(None));
    let undo = AssociateAddressOp { address: id, from: None, to: seat.clone(), taken_by, displaces: Vec::new() };
    let step = stage.step(None, format!("Disassociate {label} from `{seat}`"), op);
    draft.add(step.undone_by(stage.undo, format!("Give {label} back to `{seat}`"), undo));
}

/// Refuses to cut off the records and the subnets that rely on the address, or to fight the tool that manages it.
fn check_may_leave(draft: &mut Draft<'_, Facts>, address: &Address, seat: &Seat) {
    let facts = draft.facts;
    draft.alters(&address.id, &address.marks);
    addresses::check_association_unmanaged(draft, address);
    draft.refuse_with_all(losses::of_leaving(facts, seat));
    if let Some(ip) = address.ip {
        draft.refuse_with_all(facts.dns.search.records_left_on(ip, "would lead nowhere", |_| false));
        draft.refuse_with_all(facts.dns.search.unfinished(ip));
    }
    let is_pinned = |holder: &Target| holder.placement.has_dual_stack_name && holder.public_ip == address.ip;
    if facts.target_at(seat).is_some_and(is_pinned) {
        let message = format!("`{seat}` has a dual-stack public DNS name, so EC2 would not take its address off");
        draft.refuse("DualStackName", message, "Give the interface another type of public hostname first");
    }
}
