//! Which resources of stacks hold data.

use super::{DEEPEST, Stack, StackResource};
use crate::resources::Resources;

/// The types that hold data, without their prefix `AWS::`.
const TYPES: &str = "Backup::BackupVault Cognito::UserPool DocDB::DBCluster DynamoDB::GlobalTable DynamoDB::Table \
    EC2::Instance EC2::Volume ECR::Repository EFS::FileSystem ElastiCache::ReplicationGroup FSx::FileSystem Kinesis::Stream KMS::Key \
    Logs::LogGroup Neptune::DBCluster OpenSearchService::Domain RDS::DBCluster RDS::DBInstance Redshift::Cluster \
    S3::Bucket SecretsManager::Secret SQS::Queue";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DataStore {
    /// The topmost stack's name, and the logical ids down from there: `shop/Storage/FileSystem`.
    pub id: String,
    pub r#type: String,
    pub physical_id: String,
}

fn holds_data(resource: &StackResource) -> bool {
    // A cluster's instance keeps its data in the cluster.
    let is_in_cluster =
        resource.r#type == "AWS::RDS::DBInstance" && resource.properties.get("DBClusterIdentifier").is_some();
    !is_in_cluster && TYPES.split(' ').any(|name| resource.r#type.strip_prefix("AWS::") == Some(name))
}

/// Each comes with its logical id. A resource that was deleted with a final snapshot still counts.
fn existing(stack: &Stack) -> impl Iterator<Item = (&String, &StackResource)> {
    let kept = stack.former.iter().filter(|(_, resource)| resource.is_retained || resource.is_snapshotted);
    let others = stack.leftovers.iter().chain(kept).map(|(name, resource)| (name, resource));
    stack.resources.iter().chain(others).filter(|(_, resource)| !resource.physical_id.is_empty())
}

impl Resources {
    /// The file systems, tables, buckets, log groups and the like that stacks have made and that still exist.
    pub fn data_stores(&self) -> Vec<DataStore> {
        let mut stores = Vec::new();
        for (id, stack) in &self.stacks {
            stores.extend(existing(stack).filter(|(_, resource)| holds_data(resource)).map(|(name, resource)| {
                DataStore {
                    id: format!("{}/{name}", self.path_of_stack(id, stack, DEEPEST)),
                    r#type: resource.r#type.clone(),
                    physical_id: resource.physical_id.clone(),
                }
            }));
        }
        stores
    }

    fn path_of_stack(&self, id: &str, stack: &Stack, depth: usize) -> String {
        let parent = stack.parent.as_ref().filter(|_| depth > 0).and_then(|parent| self.stacks.get_key_value(parent));
        let path = parent.and_then(|(parent_id, parent)| {
            let (name, _) = existing(parent).find(|(_, resource)| resource.physical_id == id)?;
            Some(format!("{}/{name}", self.path_of_stack(parent_id, parent, depth - 1)))
        });
        path.unwrap_or_else(|| stack.name.clone())
    }
}
