//! The workflows, and what a request for each names.

use serde::{Deserialize, Serialize};

use super::format::{self, FieldType, Format};
use super::{
    AddressSelector, BatchDelete, BatchReplace, BatchTarget, Claim, Declared, Dns, Doomed, EgressDisable, EgressEnable,
    EipAttach, EipRelease, EnvJoin, EnvLeave, Fields, Form, Janitor, NetworkCreate, NetworkDelete, Replacement,
    SubnetRoute, Transaction,
};
use crate::ids::{EnvironmentName, QueueName, StackName, SubnetId};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Workflow {
    EipAttach,
    EipRelease,
    EgressEnable,
    EgressDisable,
    BatchReplace,
    BatchDelete,
    NetworkCreate,
    NetworkDelete,
    SubnetRoute,
    Janitor,
    EnvJoin,
    EnvLeave,
    Transaction,
}

impl Workflow {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// Whether it ends in a deletion, whatever the account is like.
    pub fn is_irreversible(self) -> bool {
        matches!(self, Self::EipRelease | Self::NetworkDelete | Self::BatchDelete)
    }

    /// The fields of its request.
    pub fn form(self) -> Form {
        let of = match self {
            Self::EipAttach => Form::of::<EipAttach>,
            Self::EipRelease => Form::of::<EipRelease>,
            Self::EgressEnable => Form::of::<EgressEnable>,
            Self::EgressDisable => Form::of::<EgressDisable>,
            Self::BatchReplace => Form::of::<BatchReplace>,
            Self::BatchDelete => Form::of::<BatchDelete>,
            Self::NetworkCreate => Form::of::<NetworkCreate>,
            Self::NetworkDelete => Form::of::<NetworkDelete>,
            Self::SubnetRoute => Form::of::<SubnetRoute>,
            Self::Janitor => Form::of::<Janitor>,
            Self::EnvJoin => Form::of::<EnvJoin>,
            Self::EnvLeave => Form::of::<EnvLeave>,
            Self::Transaction => Form::of::<Transaction>,
        };
        let may_be_step = !matches!(self, Self::Janitor | Self::Transaction);
        Form { is_deletion: self.is_irreversible(), may_be_step, ..of(self.into()) }
    }
}

impl FieldType for Workflow {
    fn format() -> Format<Self> {
        format::variant()
    }
}

/// What a request asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "workflow", rename_all = "kebab-case")]
pub enum Goal {
    EipAttach(EipAttach),
    EipRelease(EipRelease),
    EgressEnable(EgressEnable),
    EgressDisable(EgressDisable),
    BatchReplace(BatchReplace),
    BatchDelete(BatchDelete),
    NetworkCreate(NetworkCreate),
    NetworkDelete(NetworkDelete),
    SubnetRoute(SubnetRoute),
    Janitor(Janitor),
    EnvJoin(EnvJoin),
    EnvLeave(EnvLeave),
    Transaction(Transaction),
}

impl Goal {
    pub(super) fn read(workflow: Workflow, fields: &mut Fields<'_>) -> Option<Self> {
        match workflow {
            Workflow::EipAttach => EipAttach::read(fields).map(Self::EipAttach),
            Workflow::EipRelease => EipRelease::read(fields).map(Self::EipRelease),
            Workflow::EgressEnable => EgressEnable::read(fields).map(Self::EgressEnable),
            Workflow::EgressDisable => EgressDisable::read(fields).map(Self::EgressDisable),
            Workflow::BatchReplace => BatchReplace::read(fields).map(Self::BatchReplace),
            Workflow::BatchDelete => BatchDelete::read(fields).map(Self::BatchDelete),
            Workflow::NetworkCreate => NetworkCreate::read(fields).map(Self::NetworkCreate),
            Workflow::NetworkDelete => NetworkDelete::read(fields).map(Self::NetworkDelete),
            Workflow::SubnetRoute => SubnetRoute::read(fields).map(Self::SubnetRoute),
            Workflow::Janitor => Janitor::read(fields).map(Self::Janitor),
            Workflow::EnvJoin => EnvJoin::read(fields).map(Self::EnvJoin),
            Workflow::EnvLeave => EnvLeave::read(fields).map(Self::EnvLeave),
            Workflow::Transaction => Transaction::read(fields).map(Self::Transaction),
        }
    }

    pub fn workflow(&self) -> Workflow {
        match self {
            Self::EipAttach(_) => Workflow::EipAttach,
            Self::EipRelease(_) => Workflow::EipRelease,
            Self::EgressEnable(_) => Workflow::EgressEnable,
            Self::EgressDisable(_) => Workflow::EgressDisable,
            Self::BatchReplace(_) => Workflow::BatchReplace,
            Self::BatchDelete(_) => Workflow::BatchDelete,
            Self::NetworkCreate(_) => Workflow::NetworkCreate,
            Self::NetworkDelete(_) => Workflow::NetworkDelete,
            Self::SubnetRoute(_) => Workflow::SubnetRoute,
            Self::Janitor(_) => Workflow::Janitor,
            Self::EnvJoin(_) => Workflow::EnvJoin,
            Self::EnvLeave(_) => Workflow::EnvLeave,
            Self::Transaction(_) => Workflow::Transaction,
        }
    }

    /// The addresses that the request names.
    pub fn addresses(&self) -> &[AddressSelector] {
        match self {
            Self::EipAttach(EipAttach { address, .. }) | Self::EipRelease(EipRelease { address, .. }) => {
                std::slice::from_ref(address)
            }
            Self::EgressEnable(request) => &request.addresses,
            _ => &[],
        }
    }

    /// The subnets whose routing the request is about.
    pub fn subnets(&self) -> &[SubnetId] {
        match self {
            Self::EgressEnable(EgressEnable { subnet_ids, .. })
            | Self::EgressDisable(EgressDisable { subnet_ids, .. }) => subnet_ids,
            Self::SubnetRoute(request) => std::slice::from_ref(&request.subnet_id),
            _ => &[],
        }
    }

    /// The compute environments that the request names.
    pub fn environments(&self) -> Vec<&EnvironmentName> {
        match self {
            Self::BatchReplace(BatchReplace { compute_environment, replacement: Replacement::To(other), .. }) => {
                vec![compute_environment, other]
            }
            Self::BatchReplace(BatchReplace { compute_environment, .. })
            | Self::BatchDelete(BatchDelete { target: BatchTarget::ComputeEnvironment(compute_environment), .. }) => {
                vec![compute_environment]
            }
            _ => Vec::new(),
        }
    }

    /// The job queue that the request names.
    pub fn queue(&self) -> Option<&QueueName> {
        match self {
            Self::BatchDelete(BatchDelete { target: BatchTarget::JobQueue(queue), .. }) => Some(queue),
            _ => None,
        }
    }

    /// The name by which the request finds its VPC.
    pub fn network_name(&self) -> Option<&str> {
        match self {
            Self::NetworkCreate(NetworkCreate { name, .. })
            | Self::NetworkDelete(NetworkDelete { doomed: Doomed::Name(name) }) => Some(name),
            _ => None,
        }
    }

    pub fn stack(&self) -> Option<&StackName> {
        match self {
            Self::EnvJoin(EnvJoin { stack, .. }) | Self::EnvLeave(EnvLeave { stack, .. }) => Some(stack),
            _ => None,
        }
    }

    pub fn claim(&self) -> Option<&Claim> {
        match self {
            Self::EnvJoin(EnvJoin { claim, .. }) | Self::EnvLeave(EnvLeave { claim, .. }) => claim.as_ref(),
            _ => None,
        }
    }

    /// A custom resource's Delete or rollback must not fail, so it keeps an entry where another request is refused.
    pub fn keeps_entries_on_loss(&self) -> bool {
        self.claim()
            .is_some_and(|claim| claim.request.is_some() && (claim.rollback || matches!(self, Self::EnvLeave(_))))
    }

    pub fn dns(&self) -> Option<&Dns> {
        match self {
            Self::EipAttach(EipAttach { dns, .. }) | Self::EipRelease(EipRelease { dns, .. }) => dns.as_ref(),
            _ => None,
        }
    }
}
