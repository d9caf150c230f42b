//! An alias, and where it sends its traffic.

use std::collections::BTreeMap;
use std::fmt;

use aws_sdk_lambda::Client;
use serde::{Deserialize, Serialize};
use stepback_aws::{Classify, unless_code};
use stepback_core::Permission;
use stepback_model::effect::Property;
use stepback_model::error::{Error, Result};

const NOT_FOUND: &str = "ResourceNotFoundException";
pub const READ: Permission = Permission::reads(&["lambda:GetAlias", "lambda:GetFunctionConfiguration"]);

/// A version's role and dead-letter queue. Two versions can share an alias only if these are the same.
pub type Version = (Option<String>, Option<String>);

/// An alias, and the version that it is to move to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shift {
    pub function: String,
    pub alias: String,
    pub version: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Routing {
    pub version: String,
    /// The fraction of the traffic that another version gets. Lambda allows one such version.
    pub weights: BTreeMap<String, f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Alias {
    pub arn: String,
    pub routing: Routing,
    /// Changes with every update, so a write that names it cannot overwrite somebody else's.
    pub revision: Option<String>,
}

impl Shift {
    /// The property that a shift writes.
    pub fn routing(&self) -> Property {
        Property::new("alias", self, "routing")
    }

    pub async fn read(&self, lambda: &Client) -> Result<Option<Alias>> {
        let reply = lambda.get_alias().function_name(&self.function).name(&self.alias).send().await;
        Ok(unless_code(reply.classify(), NOT_FOUND)?.map(|found| {
            let weights = found.routing_config.and_then(|config| config.additional_version_weights);
            let (version, weights) =
                (found.function_version.unwrap_or_default(), weights.into_iter().flatten().collect());
            let (arn, revision) = (found.alias_arn.unwrap_or_default(), found.revision_id);
            Alias { arn, routing: Routing { version, weights }, revision }
        }))
    }

    /// Also waits for provisioned concurrency: until the new version is warm, Lambda keeps a weight on the old one.
    pub async fn read_warm(&self, lambda: &Client) -> Result<Option<Alias>> {
        match self.read(lambda).await? {
            Some(Alias { routing, .. }) if routing.version == self.version && !routing.weights.is_empty() => {
                Err(Error::not_ready(format!("Waiting for Lambda to send all traffic to version {}", self.version)))
            }
            alias => Ok(alias),
        }
    }

    pub async fn read_version(&self, lambda: &Client, version: &str) -> Result<Option<Version>> {
        let reply = lambda.get_function_configuration().function_name(&self.function).qualifier(version).send().await;
        let found = unless_code(reply.classify(), NOT_FOUND)?;
        Ok(found.map(|found| (found.role, found.dead_letter_config.and_then(|config| config.target_arn))))
    }
}

impl Routing {
    pub fn all_to(version: &str) -> Self {
        Self { version: version.to_owned(), weights: BTreeMap::new() }
    }
}

impl fmt::Display for Shift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.function, self.alias)
    }
}

impl fmt::Display for Routing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "version {}", self.version)?;
        self.weights.iter().try_for_each(|(version, weight)| write!(f, ", with {:.0}% to {version}", weight * 100.0))
    }
}
