//! What an update does to each resource of a stack.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::effect::{AVAILABLE, Effect, Resource};
use crate::ids::{StackName, SubnetId, Zone};
use crate::plan::Difference;
use crate::text::listed;

/// The types that hold data or keys, each after `AWS::`.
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
    /// CloudFormation sees no update in it.
    Nothing,
    Failed(String),
}

impl Preview {
    pub fn changes(&self) -> &[ResourceChange] {
        if let Self::Changes(changes) = self { changes } else { &[] }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Fate {
    Add,
    Modify,
    Remove,
    Replace,
    #[strum(to_string = "perhaps replace")]
    MayReplace,
}

/// What becomes of a resource that is removed or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString)]
pub enum Policy {
    Delete,
    #[strum(serialize = "Retain", serialize = "RetainExceptOnCreate")]
    Retain,
    Snapshot,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResourceChange {
    /// Its logical id, after those of the nested stacks that it is in: `Network/Gateway`.
    pub path: String,
    pub kind: String,
    pub fate: Fate,
    #[serde(default)]
    pub physical_id: Option<String>,
    #[serde(default)]
    pub policy: Option<Policy>,
    /// Those that change, as far as the change set tells.
    #[serde(default)]
    pub properties: BTreeSet<String>,
    /// The edited lists that can have brought this about.
    pub depends_on: BTreeSet<String>,
    /// Why it changes, if that is not the edit's doing.
    #[serde(default)]
    pub unrelated: Option<String>,
    /// For a route, its table and its destination.
    #[serde(default)]
    pub route: Option<(String, String)>,
    /// For a new association, its subnet and its route table. A table that is new too goes by its logical id.
    #[serde(default)]
    pub association: Option<(String, String)>,
    /// Whether it keeps the DNS records of the names in `Aliases`.
    #[serde(default)]
    pub serves_aliases: bool,
    /// For a database instance, whether its data is in a cluster instead.
    #[serde(default)]
    pub is_in_cluster: bool,
    /// For a new NAT gateway, where it can be told.
    pub subnet: Option<SubnetId>,
    pub zone: Option<Zone>,
}

impl ResourceChange {
    pub const ADDRESS: &str = "AWS::EC2::EIP";
    pub const GATEWAY: &str = "AWS::EC2::NatGateway";
    pub const LOAD_BALANCERS: [&str; 2] =
        ["AWS::ElasticLoadBalancingV2::LoadBalancer", "AWS::ElasticLoadBalancing::LoadBalancer"];
    pub const STACK: &str = "AWS::CloudFormation::Stack";

    pub fn new(path: String, kind: &str, fate: Fate, physical_id: Option<&str>) -> Self {
        Self {
            path,
            kind: kind.to_owned(),
            fate,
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
            zone: None,
        }
    }

    pub fn logical_id(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn id(&self, stack: &StackName) -> String {
        format!("{}/{}", stack.short(), self.path)
    }

    pub(crate) fn is_custom(&self) -> bool {
        self.kind.starts_with("Custom::") || self.kind == "AWS::CloudFormation::CustomResource"
    }

    /// A change set says "perhaps" of every custom resource whose properties change.
    pub(crate) fn destroys(&self) -> bool {
        matches!(self.fate, Fate::Remove | Fate::Replace) || (self.fate == Fate::MayReplace && !self.is_custom())
    }

    /// Whether what exists now leaves the account, and not only the stack.
    pub fn deletes(&self) -> bool {
        self.destroys() && self.policy != Some(Policy::Retain)
    }

    pub(crate) fn loses_data(&self) -> bool {
        let holds_data = DATA_TYPES.split(' ').any(|name| self.kind.strip_prefix("AWS::") == Some(name));
        holds_data && !self.is_in_cluster && self.deletes() && self.policy != Some(Policy::Snapshot)
    }

    pub(crate) fn difference(&self, stack: &StackName) -> Difference {
        let after = match (self.fate, self.policy) {
            (Fate::Add, _) => Some("new"),
            (Fate::Modify, _) => Some("modified"),
            (Fate::Replace, _) => Some("replaced"),
            (Fate::MayReplace, _) => Some("perhaps replaced"),
            (Fate::Remove, Some(Policy::Retain)) => Some("retained outside the stack"),
            (Fate::Remove, Some(Policy::Snapshot)) => Some("a final snapshot"),
            (Fate::Remove, _) => None,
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
            note: [Some(self.kind.clone()), route, what, why].into_iter().flatten().collect::<Vec<_>>().join(", "),
        }
    }

    pub fn effect(&self, stack: &StackName) -> Option<Effect> {
        let id = self.id(stack);
        let effect = match self.fate {
            Fate::Add => Effect::created(Resource::StackResource, id, AVAILABLE),
            Fate::Remove => Effect::deleted(Resource::StackResource, id, AVAILABLE),
            _ => return None,
        };
        Some(Effect { implied: true, ..effect })
    }
}

impl std::fmt::Display for ResourceChange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} `{}` ({})", self.fate, self.path, self.kind)
    }
}
