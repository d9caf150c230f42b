//! Revokes the rules by which the security groups of a VPC keep each other from being deleted.

use serde::{Deserialize, Serialize};
use stepback_aws::Classify;
use stepback_core::{Attempt, Look, Permission, Spec, Write, Written};
use stepback_model::effect::{AVAILABLE, Property};
use stepback_model::error::Result;
use stepback_model::op::Operation;

use crate::calls::ec2;
use crate::iam;
use crate::property::{Attribute, Resource};
use crate::read::vpcs;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RevokeRules {
    pub group: String,
    pub rules: Vec<String>,
}

impl Operation for RevokeRules {
    const NAME: &str = "RevokeRules";
}

pub struct RevokeIngress;
pub struct RevokeEgress;

const READS: &[Permission] = &[Permission::reads(&["ec2:DescribeSecurityGroupRules"])];

impl Write for RevokeIngress {
    const SPEC: Spec = Spec::new("RevokeIngress", "Revokes inbound rules that name other groups")
        .writes("ec2:RevokeSecurityGroupIngress", &[iam::unprotected(&["security-group/*"])])
        .needs(READS);
    type Op = RevokeRules;
    type Call = Vec<String>;

    async fn look(attempt: &Attempt<'_>, op: &RevokeRules) -> Result<Look<Vec<String>>> {
        look(attempt, op).await
    }

    async fn send(attempt: &Attempt<'_>, op: &RevokeRules, rules: Vec<String>, _: &mut Written) -> Result<()> {
        let call = ec2(attempt.cx).revoke_security_group_ingress().group_id(&op.group);
        call.set_security_group_rule_ids(Some(rules)).send().await.classify().map(drop)
    }
}

impl Write for RevokeEgress {
    const SPEC: Spec = Spec::new("RevokeEgress", "Revokes outbound rules that name other groups")
        .writes("ec2:RevokeSecurityGroupEgress", &[iam::unprotected(&["security-group/*"])])
        .needs(READS);
    type Op = RevokeRules;
    type Call = Vec<String>;

    async fn look(attempt: &Attempt<'_>, op: &RevokeRules) -> Result<Look<Vec<String>>> {
        look(attempt, op).await
    }

    async fn send(attempt: &Attempt<'_>, op: &RevokeRules, rules: Vec<String>, _: &mut Written) -> Result<()> {
        let call = ec2(attempt.cx).revoke_security_group_egress().group_id(&op.group);
        call.set_security_group_rule_ids(Some(rules)).send().await.classify().map(drop)
    }
}

async fn look(attempt: &Attempt<'_>, op: &RevokeRules) -> Result<Look<Vec<String>>> {
    let found = vpcs::rules_between(attempt.cx, &[&op.group]).await?;
    let doomed: Vec<String> = found.into_iter().map(|rule| rule.id).filter(|id| op.rules.contains(id)).collect();
    let revoked = |rule: &String| {
        Property::new(Resource::SecurityGroup, &op.group, Attribute::Rule { rule: rule.clone() })
            .set(Some(AVAILABLE.to_owned()), None)
    };
    let effects = op.rules.iter().map(revoked);
    Ok(if doomed.is_empty() {
        Look::AlreadyApplied(effects.collect())
    } else {
        Look::Due(doomed, Written::of(effects))
    })
}
