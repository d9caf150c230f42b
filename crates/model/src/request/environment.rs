//! The requests `env-join` and `env-leave`.

use serde::Serialize;

use super::Goal;
use super::fields::Fields;
use crate::ids::{ChangeId, DnsName, StackName};
use crate::stack::{ALIASES, Version};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct EnvJoin {
    pub stack: StackName,
    pub workload: String,
    pub uses: Vec<String>,
    pub outputs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<Claim>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct EnvLeave {
    pub stack: StackName,
    pub workload: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<Claim>,
}

/// On whose behalf the entries are held. Without it, they are the workload's own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Claim {
    pub holder: String,
    /// The holder's own stack is rolling back.
    pub rollback: bool,
    /// The custom resource's request. Once that has been answered, no update begins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<ChangeId>,
}

impl Goal {
    /// A custom resource's Delete or rollback must not fail, so it keeps an entry where another request is refused.
    pub fn keeps_entries_on_loss(&self) -> bool {
        self.claim()
            .is_some_and(|claim| claim.request.is_some() && (claim.rollback || matches!(self, Self::EnvLeave(_))))
    }
}

fn parse_logical_id(text: &str) -> Result<String, String> {
    if (1..=255).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        Ok(text.to_owned())
    } else {
        Err("write the name as the template has it: letters and digits".into())
    }
}

impl EnvLeave {
    pub(super) fn read(fields: &mut Fields<'_>) -> Option<Self> {
        let stack = fields.required("stack", "shop-production");
        fields.require("workload", "api");
        // It becomes an entry in a list with commas between.
        let workload = fields.optional_with("workload", |text| match crate::ids::is_word(text, 128) {
            true => Ok(text.to_owned()),
            false => Err("use 1 to 128 letters, digits, `-`, `_` or `.`".into()),
        });
        let claim = fields.object("claim", "{ holder: my-pipeline }", |fields| {
            fields.require("holder", "my-pipeline");
            let holder = fields.optional_with("holder", |text| match (1..=400).contains(&text.len()) {
                true => Ok(text.to_owned()),
                false => Err("use 1 to 400 characters".into()),
            });
            let (rollback, request) = (fields.flag("rollback"), fields.optional("request"));
            Some(Claim { holder: holder?, rollback, request })
        });
        Some(Self { stack: stack?, workload: workload?, claim })
    }
}

impl EnvJoin {
    pub(super) fn read(fields: &mut Fields<'_>) -> Option<Self> {
        let common = EnvLeave::read(fields);
        let mut uses = fields.list("uses", |text| match text {
            ALIASES => Err("list the names under `aliases` instead".into()),
            _ => parse_logical_id(text),
        });
        uses.sort();
        let outputs = fields.list("outputs", parse_logical_id);
        // As typed, since the list may have it so already.
        let aliases = fields.list("aliases", |text| text.parse::<DnsName>().map(|_| text.to_owned()));
        let min_version = fields.optional_with("min_version", |text| text.parse::<Version>().map(|_| text.to_owned()));
        let EnvLeave { stack, workload, claim } = common?;
        Some(Self { stack, workload, uses, outputs, aliases, min_version, claim })
    }
}
