//! `subnet-route`.

use stepback_ec2::{AssociateRouteTable, DisassociateRouteTable, ReplaceRouteTableAssociation};
use stepback_model::plan::State;

use crate::machine::{Machine, Reads, Stage, one};

pub fn machine() -> Machine {
    let stages = vec![
        one::<AssociateRouteTable>(State::AssociateRouteTable)
            .undone_by([one::<DisassociateRouteTable>(State::UndoAssociateRouteTable)]),
        one::<ReplaceRouteTableAssociation>(State::ReplaceRouteTableAssociation).undone_by([one::<
            ReplaceRouteTableAssociation,
        >(
            State::UndoReplaceRouteTableAssociation,
        )]),
        Stage::Verify,
    ];
    Machine { comment: "Puts a subnet on a route table, with no moment on a wrong one.", reads: Reads::Ec2, stages }
}
