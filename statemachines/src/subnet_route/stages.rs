//! The stages of `subnet-route`, each with its undo. A plan uses one or the other.

use stepback_core::{Machine, one};
use stepback_ec2::actions::{AssociateRouteTable, DisassociateRouteTable, ReplaceRouteTableAssociation};

use crate::routing::MoveStages;

pub fn add(machine: &mut Machine) -> MoveStages {
    MoveStages {
        associate: machine.reversible(
            one::<AssociateRouteTable>("AssociateRouteTable"),
            one::<DisassociateRouteTable>("UndoAssociateRouteTable"),
        ),
        replace: machine.reversible(
            one::<ReplaceRouteTableAssociation>("ReplaceRouteTableAssociation"),
            one::<ReplaceRouteTableAssociation>("UndoReplaceRouteTableAssociation"),
        ),
    }
}
