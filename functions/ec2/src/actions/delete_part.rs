//! Deletes a VPC or one of its parts. The actions `Delete…` serve undos, and may delete only what stepback created.
//! The actions `TearDown…` may delete anything that is not protected, so only a workflow that needs them gets them.

use serde::{Deserialize, Serialize};
use stepback_aws::Classify;
use stepback_core::{Attempt, Look, Permission, Spec, Write, Written};
use stepback_model::effect::{AVAILABLE, Effect};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::ids::StepKey;
use stepback_model::op::Operation;

use crate::calls::{ec2, not_ready_on, partly_done};
use crate::facts::Presence;
use crate::property::Resource;
use crate::read::listing;
use crate::{creation, iam};

/// Deletes a VPC or one of its parts. The action decides the type.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeletePart {
    /// The id of something that the plan has found.
    Existing(String),
    /// All that a step has created.
    MadeBy(StepKey),
    /// What a step created besides the one that it went on with.
    TwinsOf(StepKey),
}

impl Operation for DeletePart {
    const NAME: &str = "DeletePart";
    const IS_DELETION: bool = true;
}

/// Declares deletions that differ only in their type, their permissions and the name of their call.
macro_rules! deletions {
    ($(
        $name:ident: $resource:ident, $summary:literal,
        $write:literal on $scope:ident($pattern:literal) after $read:literal,
        $call:ident($field:ident);
    )*) => {$(
        #[doc = concat!($summary, ".")]
        pub struct $name;

        impl Write for $name {
            const SPEC: Spec = Spec::new(stringify!($name), $summary)
                .writes($write, &[iam::$scope(&[$pattern])])
                .needs(&[Permission::reads(&[$read])]);
            type Op = DeletePart;
            type Call = Vec<String>;

            async fn look(attempt: &Attempt<'_>, op: &DeletePart) -> Result<Look<Vec<String>>> {
                look(attempt, Resource::$resource, op).await
            }

            async fn send(attempt: &Attempt<'_>, _: &DeletePart, ids: Vec<String>, _: &mut Written) -> Result<()> {
                for (index, id) in ids.into_iter().enumerate() {
                    let reply = ec2(attempt.cx).$call().$field(id).send().await.classify();
                    reply.map_err(not_ready_on(&["DependencyViolation"])).map_err(partly_done(index))?;
                }
                Ok(())
            }
        }
    )*};
}

deletions! {
    DeleteVpc: Vpc, "Deletes a VPC that this change created",
        "ec2:DeleteVpc" on own_unprotected("vpc/*") after "ec2:DescribeVpcs",
        delete_vpc(vpc_id);
    DeleteSubnet: Subnet, "Deletes a subnet that this change created",
        "ec2:DeleteSubnet" on own_unprotected("subnet/*") after "ec2:DescribeSubnets",
        delete_subnet(subnet_id);
    DeleteInternetGateway: InternetGateway, "Deletes an internet gateway that this change created",
        "ec2:DeleteInternetGateway" on own_unprotected("internet-gateway/*") after "ec2:DescribeInternetGateways",
        delete_internet_gateway(internet_gateway_id);
    TearDownVpc: Vpc, "Deletes an empty VPC",
        "ec2:DeleteVpc" on unprotected("vpc/*") after "ec2:DescribeVpcs",
        delete_vpc(vpc_id);
    TearDownSubnet: Subnet, "Deletes a subnet, once its last interface has gone",
        "ec2:DeleteSubnet" on unprotected("subnet/*") after "ec2:DescribeSubnets",
        delete_subnet(subnet_id);
    TearDownRouteTable: RouteTable, "Deletes a route table with its routes",
        "ec2:DeleteRouteTable" on unprotected("route-table/*") after "ec2:DescribeRouteTables",
        delete_route_table(route_table_id);
    TearDownSecurityGroup: SecurityGroup, "Deletes a security group",
        "ec2:DeleteSecurityGroup" on unprotected("security-group/*") after "ec2:DescribeSecurityGroups",
        delete_security_group(group_id);
    TearDownNetworkAcl: NetworkAcl, "Deletes a network ACL",
        "ec2:DeleteNetworkAcl" on unprotected("network-acl/*") after "ec2:DescribeNetworkAcls",
        delete_network_acl(network_acl_id);
    TearDownInternetGateway: InternetGateway, "Deletes a detached internet gateway",
        "ec2:DeleteInternetGateway" on unprotected("internet-gateway/*") after "ec2:DescribeInternetGateways",
        delete_internet_gateway(internet_gateway_id);
    TearDownEgressOnlyGateway: EgressOnlyGateway, "Deletes an egress-only internet gateway",
        "ec2:DeleteEgressOnlyInternetGateway" on unprotected("egress-only-internet-gateway/*")
        after "ec2:DescribeEgressOnlyInternetGateways",
        delete_egress_only_internet_gateway(egress_only_internet_gateway_id);
}

pub struct TearDownEndpoint;

impl Write for TearDownEndpoint {
    const SPEC: Spec = Spec::new("TearDownEndpoint", "Deletes a gateway endpoint")
        .writes("ec2:DeleteVpcEndpoints", &[iam::unprotected(&["vpc-endpoint/*"])])
        .needs(&[Permission::reads(&["ec2:DescribeVpcEndpoints"])]);
    type Op = DeletePart;
    type Call = Vec<String>;

    async fn look(attempt: &Attempt<'_>, op: &DeletePart) -> Result<Look<Vec<String>>> {
        look(attempt, Resource::GatewayEndpoint, op).await
    }

    async fn send(attempt: &Attempt<'_>, _: &DeletePart, ids: Vec<String>, _: &mut Written) -> Result<()> {
        let reply = ec2(attempt.cx).delete_vpc_endpoints().set_vpc_endpoint_ids(Some(ids)).send().await.classify()?;
        // This call succeeds even when it deletes nothing.
        let Some(failure) = reply.unsuccessful().iter().find_map(|item| item.error()) else { return Ok(()) };
        let code = failure.code().unwrap_or("Unsuccessful");
        let kind = if code.ends_with("NotFound") { Kind::NotFound } else { Kind::Failed };
        Err(Error::new(kind, code, failure.message().unwrap_or("EC2 did not delete the endpoint")))
    }
}

async fn look(attempt: &Attempt<'_>, resource: Resource, op: &DeletePart) -> Result<Look<Vec<String>>> {
    let kept = |step| creation::kept(attempt, step).map(str::to_owned);
    let was_repeated = |step| creation::may_have_twins(attempt, step);
    let (known, mut found) = match op {
        DeletePart::Existing(id) => (Some(id.clone()), Vec::new()),
        DeletePart::MadeBy(step) if was_repeated(step) => {
            (kept(step), creation::made_by(attempt, resource, step).await?)
        }
        DeletePart::MadeBy(step) => (kept(step), Vec::new()),
        DeletePart::TwinsOf(step) if was_repeated(step) => {
            let mut twins = creation::made_by(attempt, resource, step).await?;
            twins.retain(|item| kept(step).as_ref() != Some(&item.id));
            (None, twins)
        }
        DeletePart::TwinsOf(_) => return Ok(Look::Needless),
    };
    if let Some(id) = known.as_ref().filter(|id| !found.iter().any(|item| item.id == **id)) {
        let listed = listing::by_id(attempt.cx, resource, id).await?;
        match listed.filter(|item| !matches!(item.presence, Presence::Going | Presence::Gone)) {
            Some(item) => found.push(item),
            None if !found.is_empty() && creation::may_be_unseen(attempt) => {
                return Err(Error::not_ready(format!("Waiting for EC2 to show `{id}`; so far it shows only its twin")));
            }
            None => {}
        }
    }
    found.iter().try_for_each(|item| attempt.check_deletable(&item.id, &item.marks))?;
    let ids: Vec<String> = found.into_iter().map(|item| item.id).collect();
    let gone = ids.iter().chain(known.iter().filter(|id| !ids.contains(id)));
    let effects: Vec<Effect> = gone.map(|id| Effect::deleted(resource, id, AVAILABLE)).collect();
    Ok(match op {
        // Twins were never among the change's effects, so neither is their deletion.
        DeletePart::TwinsOf(_) if ids.is_empty() => Look::Needless,
        DeletePart::TwinsOf(_) => Look::Due(ids, Written::default()),
        _ if ids.is_empty() => Look::AlreadyApplied(effects),
        _ => Look::Due(ids, Written::of(effects)),
    })
}
