//! Revokes the rules by which the security groups of a doomed VPC hold on to each other.

use stepback_action::{Look, Permission, Record, Spec, Turn, Write};
use stepback_aws::Classify;
use stepback_model::effect::{AVAILABLE, Attribute, Effect, Resource, Slot};
use stepback_model::error::Result;
use stepback_model::network_op::RevokeRules;

use crate::read::vpcs;
use crate::{ec2, iam};

pub struct RevokeIngress;
pub struct RevokeEgress;

const READS: &[Permission] = &[Permission::reads(&["ec2:DescribeSecurityGroupRules"])];

impl Write for RevokeIngress {
    const SPEC: Spec = Spec::new("RevokeIngress", "Revokes inbound rules that name other groups")
        .writes("ec2:RevokeSecurityGroupIngress", &[iam::unprotected(&["security-group/*"])])
        .needs(READS);
    type Op = RevokeRules;
    type Call = Vec<String>;

    async fn look(turn: &Turn<'_>, op: &RevokeRules) -> Result<Look<Vec<String>>> {
        look(turn, op).await
    }

    async fn send(turn: &Turn<'_>, op: &RevokeRules, rules: Vec<String>, _: &mut Record) -> Result<()> {
        let call = ec2(turn.cx).revoke_security_group_ingress().group_id(&op.group);
        call.set_security_group_rule_ids(Some(rules)).send().await.classify().map(drop)
    }
}

impl Write for RevokeEgress {
    const SPEC: Spec = Spec::new("RevokeEgress", "Revokes outbound rules that name other groups")
        .writes("ec2:RevokeSecurityGroupEgress", &[iam::unprotected(&["security-group/*"])])
        .needs(READS);
    type Op = RevokeRules;
    type Call = Vec<String>;

    async fn look(turn: &Turn<'_>, op: &RevokeRules) -> Result<Look<Vec<String>>> {
        look(turn, op).await
    }

    async fn send(turn: &Turn<'_>, op: &RevokeRules, rules: Vec<String>, _: &mut Record) -> Result<()> {
        let call = ec2(turn.cx).revoke_security_group_egress().group_id(&op.group);
        call.set_security_group_rule_ids(Some(rules)).send().await.classify().map(drop)
    }
}

async fn look(turn: &Turn<'_>, op: &RevokeRules) -> Result<Look<Vec<String>>> {
    let standing = vpcs::rules_between(turn.cx, &[&op.group]).await?;
    let doomed: Vec<String> = standing.into_iter().map(|rule| rule.id).filter(|id| op.rules.contains(id)).collect();
    let revoked = |rule: &String| -> Effect {
        Slot::new(Resource::SecurityGroup, &op.group, Attribute::Rule { rule: rule.clone() })
            .set(Some(AVAILABLE.to_owned()), None)
    };
    let effects = op.rules.iter().map(revoked);
    Ok(if doomed.is_empty() { Look::Holds(effects.collect()) } else { Look::Due(doomed, Record::of(effects)) })
}
