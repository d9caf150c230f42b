//! Deletes a network interface that nothing uses.

use aws_sdk_ec2::types::Filter;
use serde::{Deserialize, Serialize};
use stepback_aws::Classify;
use stepback_core::{Attempt, Look, Permission, Spec, Write, Written};
use stepback_model::effect::{AVAILABLE, Effect};
use stepback_model::error::Result;
use stepback_model::op::Operation;

use crate::calls::ec2;
use crate::ids::InterfaceId;
use crate::property::Resource;
use crate::{iam, tagging};

/// The interface to delete.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeleteInterfaceOp {
    pub interface: InterfaceId,
}

impl Operation for DeleteInterfaceOp {
    const NAME: &str = "DeleteInterface";
    const IS_DELETION: bool = true;
}

/// Deletes an interface, unless it is attached, has an Elastic IP, or belongs to an AWS service.
pub struct DeleteInterface;

impl Write for DeleteInterface {
    const SPEC: Spec = Spec::new("DeleteInterface", "Deletes a network interface that nothing uses")
        .writes("ec2:DeleteNetworkInterface", &[iam::unprotected(&["network-interface/*"])])
        .needs(&[Permission::reads(&["ec2:DescribeNetworkInterfaces"])]);
    type Op = DeleteInterfaceOp;
    type Call = ();

    async fn look(attempt: &Attempt<'_>, op: &Self::Op) -> Result<Look<()>> {
        let id = &op.interface;
        let deleted = Effect::deleted(Resource::Interface, id, AVAILABLE);
        let filter = Filter::builder().name("network-interface-id").values(id.as_str()).build();
        let reply = ec2(attempt.cx).describe_network_interfaces().filters(filter).send().await.classify()?;
        let Some(interface) = reply.network_interfaces().first() else {
            return Ok(Look::AlreadyApplied(vec![deleted]));
        };
        attempt.check_deletable(id, &tagging::marks(attempt.cx, interface.tag_set()))?;
        let is_used = interface.attachment().is_some() || interface.association().is_some();
        if is_used || interface.requester_managed() == Some(true) {
            return Ok(Look::Drifted(format!("Interface `{id}` is in use")));
        }
        Ok(Look::Due((), Written::of([deleted])))
    }

    async fn send(attempt: &Attempt<'_>, op: &Self::Op, (): (), _: &mut Written) -> Result<()> {
        let call = ec2(attempt.cx).delete_network_interface().network_interface_id(op.interface.as_str());
        call.send().await.classify().map(drop)
    }
}
