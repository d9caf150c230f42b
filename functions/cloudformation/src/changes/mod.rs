//! What an update does to each resource of a stack.

mod causes;

use std::collections::BTreeSet;
use std::fmt;

pub use causes::Sources;
use serde::{Deserialize, Serialize};
use stepback_ec2::ids::SubnetId;
use stepback_model::effect::{AVAILABLE, Effect};
use stepback_model::error::Error;
use stepback_model::plan::Difference;
use stepback_model::text::listed;

use crate::fields::StackName;
use crate::properties::Resource;
use crate::template::DeletionPolicy;

/// The types of resource that hold data or keys, without the `AWS::` that they begin with.
const DATA_TYPES: &str = "APS::Workspace Backup::BackupVault Cassandra::Keyspace Cassandra::Table \
    CloudTrail::EventDataStore CodeArtifact::Repository CodeCommit::Repository Cognito::IdentityPool Cognito::UserPool \
    DirectoryService::MicrosoftAD DirectoryService::SimpleAD DocDB::DBCluster DocDBElastic::Cluster DSQL::Cluster \
    DynamoDB::GlobalTable DynamoDB::Table EC2::Instance EC2::Volume ECR::PublicRepository ECR::Repository EFS::FileSystem \
    ElastiCache::CacheCluster ElastiCache::ReplicationGroup ElastiCache::ServerlessCache Elasticsearch::Domain \
    Events::Archive FSx::FileSystem FSx::Volume Glue::Database Kinesis::Stream KinesisVideo::Stream KMS::Key \
    Lightsail::Database Lightsail::Disk Logs::LogGroup MemoryDB::Cluster AmazonMQ::Broker MSK::Cluster \
    MSK::ServerlessCluster Neptune::DBCluster NeptuneGraph::Graph OpenSearchServerless::Collection \
    OpenSearchService::Domain QLDB::Ledger RDS::DBCluster RDS::DBInstance Redshift::Cluster \
    RedshiftServerless::Namespace S3::Bucket S3Express::DirectoryBucket S3Tables::Table S3Tables::TableBucket \
    SDB::Domain SecretsManager::Secret SQS::Queue Timestream::Database Timestream::InfluxDBInstance Timestream::Table";

/// What a change set says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preview {
    Changes(Vec<ResourceChange>),
    /// CloudFormation sees nothing to update.
    Nothing,
    /// CloudFormation could not make the change set, for this reason.
    Failed(String),
}

impl Preview {
    /// The changes, in the order of their paths.
    pub fn changes(&self) -> &[ResourceChange] {
        if let Self::Changes(changes) = self { changes } else { &[] }
    }

    /// The error, if CloudFormation could not make the change set.
    pub fn failure(&self, stack: &StackName) -> Option<Error> {
        let Self::Failed(reason) = self else { return None };
        let message = format!("CloudFormation cannot update `{}`: {reason}", stack.short());
        Some(Error::conflict("ChangeSetFailed", message).hint("Correct what the message names, then try again"))
    }
}

/// A change set's `Action` for a resource, together with its `Replacement`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum ResourceAction {
    Add,
    Modify,
    Remove,
    Replace,
    #[strum(to_string = "perhaps replace")]
    MayReplace,
}

/// What an update does to one resource.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResourceChange {
    /// Its logical id, after those of the nested stacks that it is in: `Network/Gateway`.
    pub path: String,
    /// For example `AWS::EC2::NatGateway`.
    pub resource_type: String,
    pub action: ResourceAction,
    pub physical_id: Option<String>,
    /// Set for a resource that is removed or replaced.
    pub policy: Option<DeletionPolicy>,
    /// The properties that change, as far as the change set tells.
    pub properties: BTreeSet<String>,
    /// The edited lists that can have brought this about.
    pub depends_on: BTreeSet<String>,
    /// Why it changes, if the edit is not the cause. It completes "because …".
    pub unrelated: Option<String>,
    /// For a route, its table and its destination.
    pub route: Option<(String, String)>,
    /// For a new association, its subnet and its route table. A new table is named by its logical id.
    pub association: Option<(String, String)>,
    /// Whether it manages the DNS records for the names in `Aliases`.
    pub serves_aliases: bool,
    /// For a database instance, whether it keeps its data in a cluster.
    pub is_in_cluster: bool,
    /// For a new NAT gateway, its subnet, if the template tells that.
    pub subnet: Option<SubnetId>,
}

impl ResourceChange {
    pub const ADDRESS: &str = "AWS::EC2::EIP";
    pub const GATEWAY: &str = "AWS::EC2::NatGateway";
    pub const LOAD_BALANCERS: [&str; 2] =
        ["AWS::ElasticLoadBalancingV2::LoadBalancer", "AWS::ElasticLoadBalancing::LoadBalancer"];
    pub const STACK: &str = "AWS::CloudFormation::Stack";

    /// A change of which nothing more is known yet.
    pub fn new(path: String, resource_type: &str, action: ResourceAction, physical_id: Option<&str>) -> Self {
        Self {
            path,
            resource_type: resource_type.to_owned(),
            action,
            physical_id: physical_id.map(str::to_owned),
            policy: None,
            properties: BTreeSet::new(),
            depends_on: BTreeSet::new(),
            unrelated: None,
            route: None,
            association: None,
            serves_aliases: false,
            is_in_cluster: false,
            subnet: None,
        }
    }

    pub(crate) fn logical_id(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// The name by which plans and results refer to the resource.
    pub fn id(&self, stack: &StackName) -> String {
        format!("{}/{}", stack.short(), self.path)
    }

    fn is_custom(&self) -> bool {
        self.resource_type.starts_with("Custom::") || self.resource_type == "AWS::CloudFormation::CustomResource"
    }

    /// Whether the resource may leave the stack. A change set says that any modified custom resource may be
    /// replaced, so that does not count.
    pub fn destroys(&self) -> bool {
        matches!(self.action, ResourceAction::Remove | ResourceAction::Replace)
            || (self.action == ResourceAction::MayReplace && !self.is_custom())
    }

    /// Whether the resource leaves the account, and not only the stack.
    pub fn deletes(&self) -> bool {
        self.destroys() && self.policy != Some(DeletionPolicy::Retain)
    }

    pub(crate) fn loses_data(&self) -> bool {
        let holds_data = DATA_TYPES.split(' ').any(|name| self.resource_type.strip_prefix("AWS::") == Some(name));
        holds_data && !self.is_in_cluster && self.deletes() && self.policy != Some(DeletionPolicy::Snapshot)
    }

    pub(crate) fn difference(&self, stack: &StackName) -> Difference {
        let after = match (self.action, self.policy) {
            (ResourceAction::Add, _) => Some("new"),
            (ResourceAction::Modify, _) => Some("modified"),
            (ResourceAction::Replace, _) => Some("replaced"),
            (ResourceAction::MayReplace, _) => Some("perhaps replaced"),
            (ResourceAction::Remove, Some(DeletionPolicy::Retain)) => Some("retained outside the stack"),
            (ResourceAction::Remove, Some(DeletionPolicy::Snapshot)) => Some("a final snapshot"),
            (ResourceAction::Remove, _) => None,
        };
        let route = self.route.as_ref().map(|(table, destination)| format!("to `{destination}` in `{table}`"));
        let what = (!self.properties.is_empty()).then(|| format!("changes {}", listed(&self.properties)));
        let lists = (!self.depends_on.is_empty()).then(|| listed(&self.depends_on));
        let why = (self.unrelated.as_ref().map(|why| format!("because {why}")))
            .or(lists.map(|own| format!("because of {own}")));
        Difference {
            field: self.id(stack),
            before: self.physical_id.clone(),
            after: after.map(str::to_owned),
            note: [Some(self.resource_type.clone()), route, what, why]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(", "),
        }
    }

    pub(crate) fn effect(&self, stack: &StackName) -> Option<Effect> {
        let id = self.id(stack);
        let effect = match self.action {
            ResourceAction::Add => Effect::created(Resource::StackResource, id, AVAILABLE),
            ResourceAction::Remove => Effect::deleted(Resource::StackResource, id, AVAILABLE),
            _ => return None,
        };
        Some(Effect { implied: true, ..effect })
    }
}

impl fmt::Display for ResourceChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}` ({})", self.action, self.path, self.resource_type)
    }
}
