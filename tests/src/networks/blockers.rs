//! What goes with a VPC and what keeps it, for `network-delete`, the janitor and the undo of `network-create`.

use serde_json::{Value, json};
use stepback_model::report::Outcome::*;
use stepback_rehearsal::{differences, is_resource_write};
use stepback_sandbox::resources::batch::Environment;
use stepback_sandbox::resources::*;
use stepback_sandbox::sample::*;
use stepback_statemachines::janitor::Verdict;

use crate::edits::{Edit, tag};
use crate::janitor::{Cleanup, PAST, clean_up};
use crate::network_subjects::*;
use crate::stage::*;

const GROUP: &str = "sg-0f100000000000001";
const PARTICIPANT: &str = "210987654321";

fn expired_network() -> Value {
    with(four_resources("lab"), json!({ "expires": PAST }))
}

fn add_user(all: &mut Resources, name: &str, kind: UserKind) {
    all.subnet_users
        .insert(name.into(), SubnetUser { kind, subnets: [id_of(all, "private")].into(), ..SubnetUser::default() });
}

fn add_group(all: &mut Resources, group: SecurityGroup) {
    all.security_groups.insert(GROUP.into(), SecurityGroup { name: "shared".into(), ..group });
}

fn part(all: &Resources) -> VpcPart {
    VpcPart { vpc: id_of(all, "lab"), tags: Tags::new() }
}

/// Tags the main route table, the default group or the default ACL, whichever has an id with this prefix.
fn tag_default(all: &mut Resources, prefix: &str, key: &str, value: &str) {
    let vpc = id_of(all, "lab");
    let tables = all.route_tables.iter().filter(|(_, own)| own.vpc == vpc && own.main).map(|(id, _)| id);
    let groups = all.security_groups.iter().filter(|(_, own)| own.vpc == vpc).map(|(id, _)| id);
    let acls = all.network_acls.iter().filter(|(_, own)| own.vpc == vpc).map(|(id, _)| id);
    let id = tables.chain(groups).chain(acls).find(|id| id.starts_with(prefix)).unwrap().clone();
    tag(all, &id, key, value);
}

/// Each with a word that the refusal must have.
const BLOCKERS: [(&str, Edit); 15] = [
    ("lambda-function `resize`", |all| add_user(all, "resize", UserKind::Function)),
    ("lambda-function `resize:3`", |all| add_user(all, "resize:3", UserKind::Function)),
    ("auto-scaling-group `workers`", |all| add_user(all, "workers", UserKind::AutoScalingGroup)),
    ("ecs-service `shop/web`", |all| add_user(all, "shop/web", UserKind::Service)),
    ("db-subnet-group `orders`", |all| add_user(all, "orders", UserKind::DbSubnetGroup)),
    ("compute-environment `managed`", |all| {
        let template = json!({ "networkConfiguration": { "subnets": [id_of(all, "private")] } });
        let resources = json!({ "managedInstancesProvider": { "instanceLaunchTemplate": template } });
        let environment = Environment { definition: json!({ "computeResources": resources }), ..Default::default() };
        all.batch.environments.insert("managed".into(), environment);
    }),
    ("carrier-gateway `cagw-", |all| drop(all.carrier_gateways.insert("cagw-0d000000000000001".into(), part(all)))),
    ("local-gateway-association `lgw-", |all| {
        all.local_gateway_associations.insert("lgw-vpc-assoc-0d000000000000001".into(), part(all));
    }),
    (GROUP, |all| {
        add_group(all, SecurityGroup { vpc: id_of(all, "lab"), owner: Some(PARTICIPANT.into()), ..Default::default() })
    }),
    ("security-group-association", |all| {
        let associated_vpcs = [VPC.to_owned()].into();
        add_group(all, SecurityGroup { vpc: id_of(all, "lab"), associated_vpcs, ..Default::default() });
    }),
    ("security-group-association", |all| {
        let associated_vpcs = [id_of(all, "lab")].into();
        add_group(all, SecurityGroup { vpc: VPC.into(), associated_vpcs, ..Default::default() });
    }),
    ("managed by", |all| tag_default(all, "rtb-", "ManagedBy", "terraform")),
    ("managed by", |all| tag_default(all, "sg-", "ManagedBy", "terraform")),
    ("managed by", |all| tag_default(all, "acl-", "ManagedBy", "terraform")),
    ("stepback:protect", |all| tag_default(all, "sg-", "stepback:protect", "")),
];

#[test]
fn each_blocker_stops_a_delete_an_undo_and_the_janitor_before_any_write() {
    for (named, edit) in BLOCKERS {
        on_stage(async |stage| {
            let made = stage.done(expired_network()).await;
            stage.edit(edit).await;
            stage.take_calls();
            for report in [stage.run(delete("lab")).await, stage.amend("undo", &made).await] {
                let reasons = ending(report, Refused).reasons;
                assert!(reasons.iter().any(|reason| reason.message.contains(named)), "{named}: {reasons:#?}");
            }
            Cleanup::by(stage, clean_up(json!({}))).await.keeps(made.outputs["vpc_id"].as_str().unwrap(), named);
            assert!(!stage.take_calls().iter().any(is_resource_write), "{named}");
        });
    }
}

#[test]
fn a_read_that_is_denied_is_not_taken_for_no_blocker() {
    on_stage(async |stage| {
        let made = stage.done(expired_network()).await;
        for read in [
            "lambda:ListFunctions",
            "autoscaling:DescribeAutoScalingGroups",
            "ecs:ListClusters",
            "rds:DescribeDBSubnetGroups",
            "ec2:DescribeCarrierGateways",
            "ec2:DescribeLocalGatewayRouteTableVpcAssociations",
            "ec2:DescribeSecurityGroupVpcAssociations",
        ] {
            stage.set_faults(&[&format!("{read}:deny")]);
            stage.refusal(delete("lab")).await;
            let cleanup = Cleanup::by(stage, clean_up(json!({}))).await;
            cleanup.keeps(made.outputs["vpc_id"].as_str().unwrap(), "could not be read");
        }
    });
}

#[test]
fn a_user_that_comes_after_the_plan_is_seen_before_the_first_deletion() {
    on_stage_with(sample_account(), lagging(0), async |stage| {
        let made = stage.done(two_tiers("lab")).await.outputs;
        stage.done(enable(&[made["subnets"]["private"].as_str().unwrap()])).await;
        let run = stage.start(delete("lab"));
        while !stage.take_calls().iter().any(|call| call.action == "ec2:DeleteRoute") && run.result().is_none() {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        stage.simulation.edit(|all| add_user(all, "resize", UserKind::Function));
        assert!(ending(result(&run).await, RolledBack).cause.unwrap().error.message.contains("resize"));
    });
}

#[test]
fn gateway_endpoints_and_egress_only_gateways_go_with_the_vpc() {
    for is_swept in [false, true] {
        on_stage(async |stage| {
            let before = stage.simulation.resources();
            let made = stage.done(expired_network()).await;
            stage
                .edit(|all| {
                    add_gateways(all);
                    let elsewhere = SubnetUser {
                        kind: UserKind::Function,
                        subnets: [APP_A.to_owned()].into(),
                        ..SubnetUser::default()
                    };
                    all.subnet_users.insert("elsewhere".into(), elsewhere);
                })
                .await;
            // An undo deletes only what its change made.
            ending(stage.amend("undo", &made).await, Refused);
            if is_swept {
                assert_eq!(
                    json!(Cleanup::by(stage, clean_up(json!({}))).await.ids(Verdict::Deleted)),
                    json!([made.outputs["vpc_id"]])
                );
            } else {
                assert_eq!(stage.done(delete("lab")).await.deleted.len(), 5);
            }
            stage.simulation.edit(|all| all.subnet_users.clear());
            assert_eq!(differences(&before, &stage.simulation.resources()), []);
        });
    }
}

#[test]
fn a_protected_endpoint_keeps_its_vpc() {
    on_stage(async |stage| {
        stage.done(four_resources("lab")).await;
        stage
            .edit(|all| {
                add_gateways(all);
                all.endpoints.values_mut().for_each(|one| drop(one.tags.insert("stepback:protect".into(), "".into())));
            })
            .await;
        assert_eq!(stage.refusal(delete("lab")).await, ["Protected"]);
    });
}

#[test]
fn a_subnet_in_a_wavelength_zone_cannot_be_public() {
    on_stage(async |stage| {
        let zones = ["us-east-1-wl1-bos-wlz-1", "us-east-1-bos-1a"];
        stage.simulation.with_account(|account| account.zones = zones.map(str::to_owned).into());
        let public_in = |zone: &str| {
            let subnet = json!({ "name": "edge", "cidr": "10.20.0.0/24", "availability_zone": zone, "public": true });
            with(four_resources("lab"), json!({ "subnets": [subnet] }))
        };
        assert_eq!(stage.refusal(public_in(zones[0])).await, ["InvalidZone"]);
        stage.done(public_in(zones[1])).await;
    });
}
