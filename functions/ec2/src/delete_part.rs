//! Deletes a VPC or one of its parts. `Delete…` reaches only what stepback made, and serves undos.
//! `TearDown…` reaches anything unprotected, and is installed only with `network-delete`.

use stepback_action::{Look, Permission, Record, Spec, Turn, Write};
use stepback_aws::Classify;
use stepback_model::effect::{AVAILABLE, Effect, Resource};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::ids::StepKey;
use stepback_model::inventory::Presence;
use stepback_model::network_op::DeletePart;

use crate::create_part::made_by;
use crate::read::listing;
use crate::{ec2, iam, not_ready_on, partly_done};

macro_rules! deletions {
    ($($name:ident: $resource:ident, $summary:literal, $write:literal on $scope:ident($pattern:literal) after $read:literal, $call:ident($field:ident);)*) => {$(
        pub struct $name;

        impl Write for $name {
            const SPEC: Spec = Spec::new(stringify!($name), $summary)
                .writes($write, &[iam::$scope(&[$pattern])])
                .needs(&[Permission::reads(&[$read])]);
            type Op = DeletePart;
            type Call = Vec<String>;

            async fn look(turn: &Turn<'_>, op: &DeletePart) -> Result<Look<Vec<String>>> {
                look(turn, Resource::$resource, op).await
            }

            async fn send(turn: &Turn<'_>, _: &DeletePart, ids: Vec<String>, _: &mut Record) -> Result<()> {
                for (index, id) in ids.into_iter().enumerate() {
                    let reply = ec2(turn.cx).$call().$field(id).send().await.classify();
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
        "ec2:DeleteEgressOnlyInternetGateway" on unprotected("egress-only-internet-gateway/*") after "ec2:DescribeEgressOnlyInternetGateways",
        delete_egress_only_internet_gateway(egress_only_internet_gateway_id);
}

pub struct TearDownEndpoint;

impl Write for TearDownEndpoint {
    const SPEC: Spec = Spec::new("TearDownEndpoint", "Deletes a gateway endpoint")
        .writes("ec2:DeleteVpcEndpoints", &[iam::unprotected(&["vpc-endpoint/*"])])
        .needs(&[Permission::reads(&["ec2:DescribeVpcEndpoints"])]);
    type Op = DeletePart;
    type Call = Vec<String>;

    async fn look(turn: &Turn<'_>, op: &DeletePart) -> Result<Look<Vec<String>>> {
        look(turn, Resource::GatewayEndpoint, op).await
    }

    async fn send(turn: &Turn<'_>, _: &DeletePart, ids: Vec<String>, _: &mut Record) -> Result<()> {
        let reply = ec2(turn.cx).delete_vpc_endpoints().set_vpc_endpoint_ids(Some(ids)).send().await.classify()?;
        // This call succeeds even when it deletes nothing.
        let Some(failure) = reply.unsuccessful().iter().find_map(|item| item.error()) else { return Ok(()) };
        let code = failure.code().unwrap_or("Unsuccessful");
        let kind = if code.ends_with("NotFound") { Kind::NotFound } else { Kind::Failed };
        Err(Error::new(kind, code, failure.message().unwrap_or("EC2 did not delete the endpoint")))
    }
}

async fn look(turn: &Turn<'_>, resource: Resource, op: &DeletePart) -> Result<Look<Vec<String>>> {
    let kept = |step: &StepKey| turn.journal.done(step).and_then(|entry| entry.receipt.id.clone());
    let was_repeated = |step: &StepKey| turn.journal.get(step).is_some_and(|entry| entry.unanswered > 0);
    let (known, mut found) = match op {
        DeletePart::Existing(id) => (Some(id.clone()), Vec::new()),
        DeletePart::MadeBy(step) if was_repeated(step) => (kept(step), made_by(turn, resource, step).await?),
        DeletePart::MadeBy(step) => (kept(step), Vec::new()),
        DeletePart::TwinsOf(step) if was_repeated(step) => {
            let mut twins = made_by(turn, resource, step).await?;
            twins.retain(|item| kept(step).as_ref() != Some(&item.id));
            (None, twins)
        }
        DeletePart::TwinsOf(_) => return Ok(Look::Needless),
    };
    if let Some(id) = known.as_ref().filter(|id| !found.iter().any(|item| item.id == **id)) {
        let listed = listing::by_id(turn.cx, resource, id).await?;
        match listed.filter(|item| !matches!(item.presence, Presence::Going | Presence::Gone)) {
            Some(item) => found.push(item),
            None if !found.is_empty() && turn.undone_entry().is_some_and(|entry| !turn.is_settled_since(entry.at)) => {
                return Err(Error::not_ready(format!("Only a twin of `{id}` can be read yet")));
            }
            None => {}
        }
    }
    found.iter().try_for_each(|item| turn.check_deletable(&item.id, &item.marks))?;
    let ids: Vec<String> = found.into_iter().map(|item| item.id).collect();
    let gone = ids.iter().chain(known.iter().filter(|id| !ids.contains(id)));
    let effects: Vec<Effect> = gone.map(|id| Effect::deleted(resource, id, AVAILABLE)).collect();
    Ok(match op {
        // Twins were never among the change's effects.
        DeletePart::TwinsOf(_) if ids.is_empty() => Look::Needless,
        DeletePart::TwinsOf(_) => Look::Due(ids, Record::default()),
        _ if ids.is_empty() => Look::Holds(effects),
        _ => Look::Due(ids, Record::of(effects)),
    })
}
