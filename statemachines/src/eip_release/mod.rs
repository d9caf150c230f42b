//! `eip-release` gives an Elastic IP back to AWS, once no DNS record or cache points at it.

mod done;
mod plan;

use std::collections::BTreeSet;

use serde_json::Value;
use stepback_core::{Draft, FurtherRead, Machine, Polling, Stage, Workflow, each, one, timer};
use stepback_ec2::actions::{
    AssociateAddress, AssociateAddressOp, AwaitEffects, DisassociateAddress, DisassociateAddressOp, ReleaseAddress,
    ReleaseAddressOp,
};
use stepback_ec2::facts::Facts;
use stepback_ec2::fields::{AddressSelector, Holders};
use stepback_ec2::{Ec2, Query};
use stepback_model::declare;
use stepback_model::ids::LockKey;
use stepback_model::request::{Declared, Field};
use stepback_rehearsal::{AccountPart, Footprint, ToCopy};
use stepback_route53::actions::{AwaitCaches, AwaitCachesOp, AwaitSync, SetRecord, SetRecordOp};
use stepback_route53::{Dns, InspectDns};

declare! {
    /// Takes an address out of DNS, waits for caches, and releases it last.
    pub struct EipRelease {
        /// The address to release.
        pub address: AddressSelector =
            AddressSelector::fields("The address that is tagged `stepback:name` with this value."),
        /// The instances or interfaces that the address may be taken from, or `any`. It is needed only for an
        /// address that this installation did not allocate.
        pub from: Option<Holders> = Field::optional().guard(),
        /// An `A` record that holds the IP. Its other values stay.
        pub dns: Option<Dns> = Field::optional().format(Dns::format_without("add")),
    }
}

pub struct Stages {
    set_record: Stage<SetRecordOp, Stage<SetRecordOp>>,
    await_caches: Stage<AwaitCachesOp>,
    disassociate: Stage<DisassociateAddressOp, Stage<AssociateAddressOp>>,
    release: Stage<ReleaseAddressOp>,
}

impl Workflow for EipRelease {
    const NAME: &'static str = "eip-release";
    const SUMMARY: &'static str = "Takes an Elastic IP out of DNS and off its holder, and releases it last.";
    const FAMILY: &'static str = "addresses";
    const IS_DELETION: bool = true;
    const FURTHER_READS: &'static [FurtherRead] = &[FurtherRead::paged::<InspectDns>()];

    type Service = Ec2;
    type Stages = Stages;

    fn stages(machine: &mut Machine) -> Stages {
        Stages {
            set_record: machine.reversible(
                each::<SetRecord>("SetRecord").then::<AwaitSync>("AwaitSync", Polling::SLOW),
                each::<SetRecord>("UndoSetRecord").then::<AwaitSync>("AwaitSyncAfterUndo", Polling::SLOW),
            ),
            await_caches: machine.waiting(timer::<AwaitCaches>("AwaitCaches")),
            disassociate: machine.reversible(
                one::<DisassociateAddress>("DisassociateAddress"),
                one::<AssociateAddress>("UndoDisassociateAddress"),
            ),
            release: machine.irreversible(
                one::<ReleaseAddress>("ReleaseAddress").then::<AwaitEffects>("AwaitRelease", Polling::READ),
            ),
        }
    }

    fn query(&self) -> Query {
        let selector = self.address.clone();
        let released =
            move |facts: &Facts| facts.addresses_matching(&selector).iter().filter_map(|address| address.ip).collect();
        Query {
            addresses: vec![self.address.clone()],
            record: self.dns.clone(),
            deletes: true,
            ips_at_risk: Some(Box::new(released)),
            ..Query::default()
        }
    }

    fn locks(&self, facts: &Facts) -> BTreeSet<LockKey> {
        self.query().locks(facts)
    }

    fn plan(&self, draft: &mut Draft<'_, Facts>, stages: &Stages) {
        plan::plan(draft, stages, self);
    }
}

impl Footprint for EipRelease {
    fn footprint(fields: &Value, copy: &mut ToCopy) {
        copy.parts.extend([AccountPart::Servers, AccountPart::Dns]);
        copy.record(&fields["dns"]["record"]);
    }
}
