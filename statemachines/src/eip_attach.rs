//! `eip-attach`.

use stepback_ec2::{
    AllocateAddress, AssociateAddress, AwaitEffects, DisassociateAddress, ReleaseAddress, RemoveExpiry, SetExpiry,
};
use stepback_model::plan::State;
use stepback_route53::{AwaitCaches, AwaitSync, CheckRecordWrite, SetRecord};

use crate::machine::{Machine, Reads, Stage, one};
use crate::retry::Pace;

pub fn machine() -> Machine {
    let stages = vec![
        Stage::Waiting(one::<CheckRecordWrite>(State::CheckRecordWrite)),
        one::<AllocateAddress>(State::AllocateAddress)
            .using_quota()
            .then::<AwaitEffects>("AwaitAddress", Pace::BeforeDns)
            .undone_by([one::<ReleaseAddress>(State::UndoAllocateAddress)]),
        one::<AssociateAddress>(State::AssociateAddress)
            .then::<AwaitEffects>("AwaitAssociation", Pace::BeforeDns)
            .undone_by([
                one::<DisassociateAddress>(State::UndoAssociateAddress),
                one::<AssociateAddress>(State::ReturnAddress),
                one::<AssociateAddress>(State::RestoreTargetAddress),
            ]),
        one::<SetRecord>(State::SetRecord).then::<AwaitSync>("AwaitSync", Pace::Dns).undone_by([
            one::<SetRecord>(State::UndoSetRecord),
            one::<AwaitCaches>(State::AwaitCachesAfterUndo).timing(),
        ]),
        one::<SetExpiry>(State::SetExpiry)
            .undone_by([one::<SetExpiry>(State::UndoSetExpiry), one::<RemoveExpiry>(State::RemoveExpiry)]),
        Stage::CoveredBy(one::<ReleaseAddress>(State::ReleaseTwins), State::UndoAllocateAddress),
        Stage::Verify,
    ];
    Machine {
        comment: "Puts an Elastic IP on an instance or interface, and points a DNS record at it.",
        reads: Reads::Ec2AndDns,
        stages,
    }
}
