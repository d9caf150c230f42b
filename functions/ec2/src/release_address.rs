//! Releases an address, or all that a step has allocated.

use stepback_action::{Look, Record, Spec, Turn, Write};
use stepback_aws::Classify;
use stepback_model::effect::{Effect, Resource, UNKNOWN_ID};
use stepback_model::error::{Error, Result};
use stepback_model::facts::{Address, GatewayState, Holder};
use stepback_model::ids::{AllocationId, StepKey};
use stepback_model::op::{self, Ref};

use crate::read::{addresses, gateways};
use crate::{ec2, iam, not_ready_on, partly_done};

pub struct ReleaseAddress;

impl Write for ReleaseAddress {
    const SPEC: Spec = Spec::new("ReleaseAddress", "Releases an address that nothing holds")
        .writes("ec2:ReleaseAddress", &[iam::unprotected(&["elastic-ip/*"])])
        .needs(&[addresses::PERMISSIONS]);
    type Op = op::ReleaseAddress;
    type Call = Vec<Address>;

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<Self::Call>> {
        let was_repeated = |step: &StepKey| turn.journal.get(step).is_some_and(|entry| entry.unanswered > 0);
        if matches!(op, op::ReleaseAddress::TwinsOf(steps) if !steps.iter().any(was_repeated)) {
            return Ok(Look::Needless);
        }
        if turn.head.cached_until.is_some_and(|until| turn.began < until) {
            return Err(Error::not_ready("DNS caches may still give the address out"));
        }
        let all = match op {
            op::ReleaseAddress::Address(Ref::Existing(id)) => addresses::only(turn.cx, &[id.as_str()]).await?,
            _ => addresses::all(turn.cx).await?,
        };
        let kept = |step: &StepKey| Ref::<AllocationId>::made_by(step).resolve(&turn.journal);
        let is_meant = |address: &&Address| match op {
            op::ReleaseAddress::Address(Ref::Existing(id)) => address.id == *id,
            op::ReleaseAddress::Address(Ref::Made { made_by }) => {
                turn.made(made_by, &address.marks) || kept(made_by).as_ref() == Some(&address.id)
            }
            op::ReleaseAddress::TwinsOf(steps) => {
                steps.iter().any(|step| turn.made(step, &address.marks) && kept(step).as_ref() != Some(&address.id))
            }
        };
        let meant: Vec<&Address> = all.iter().filter(is_meant).collect();
        for address in &meant {
            turn.check_deletable(&address.id, &address.marks)?;
            // In a default VPC, EC2 would disassociate it without a word.
            let Some(holder) = &address.holder else { continue };
            if let Holder::Gateway(id) = holder
                && gateways::one(turn.cx, id.as_str())
                    .await?
                    .is_none_or(|gateway| gateway.state != GatewayState::Available)
            {
                return Err(Error::not_ready(format!("NAT gateway `{id}` has not let go of {} yet", address.label())));
            }
            return Ok(Look::Drifted(format!("Address {} is held by {holder}", address.label())));
        }
        let doomed = meant.iter().copied().cloned().collect();
        // Twins were never among the change's effects.
        if matches!(op, op::ReleaseAddress::TwinsOf(_)) {
            return Ok(if meant.is_empty() { Look::Needless } else { Look::Due(doomed, Record::default()) });
        }
        let created = turn
            .undone_entry()
            .into_iter()
            .flat_map(|entry| &entry.effects)
            .filter(|effect| effect.slot.id != UNKNOWN_ID);
        let mut effects: Vec<Effect> =
            created.map(|effect| effect.slot.clone().set(effect.after.clone(), None)).collect();
        let is_unseen = |effect: &Effect| !meant.iter().any(|address| address.id.as_str() == effect.slot.id);
        if meant.is_empty() {
            return Ok(Look::Holds(effects));
        } else if effects.iter().any(is_unseen)
            && turn.undone_entry().is_some_and(|entry| !turn.is_settled_since(entry.at))
        {
            return Err(Error::not_ready("Only a twin of the new address can be read yet"));
        }
        for address in meant
            .iter()
            .filter(|address| !effects.iter().any(|effect| effect.slot.id == address.id.as_str()))
            .collect::<Vec<_>>()
        {
            effects.push(Effect::deleted(
                Resource::Address,
                &address.id,
                address.ip.map(|ip| ip.to_string()).unwrap_or_default(),
            ));
        }
        Ok(Look::Due(doomed, Record::of(effects)))
    }

    async fn send(turn: &Turn<'_>, _: &Self::Op, doomed: Self::Call, _: &mut Record) -> Result<()> {
        for (index, address) in doomed.into_iter().enumerate() {
            // `AuthFailure` is how EC2 says that a gateway, even a deleted one, still holds it.
            let reply = ec2(turn.cx)
                .release_address()
                .allocation_id(&address.id)
                .set_network_border_group(address.border_group)
                .send()
                .await
                .classify();
            reply.map_err(not_ready_on(&["AuthFailure", "InvalidIPAddress.InUse"])).map_err(partly_done(index))?;
        }
        Ok(())
    }
}
