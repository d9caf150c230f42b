//! `network-create`, `subnet-route` and `network-delete`.

mod blockers;

use std::time::Duration;

use serde_json::{Value, json};
use stepback_model::report::Outcome::*;
use stepback_rehearsal::{differences, is_resource_write};
use stepback_sandbox::resources::{Endpoint, Instance, Interface, Peering, Resources, RouteTable, Subnet, VpnGateway};
use stepback_sandbox::sample::*;

use crate::network_subjects::*;
use crate::stage::*;

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn add_interface(all: &mut Resources, id: &str, interface: Interface) {
    all.interfaces.insert(id.into(), Interface { subnet: id_of(all, "private"), ..interface });
}

#[test]
fn a_network_is_built_repeated_extended_and_torn_down() {
    on_stage(async |stage| {
        let before = stage.simulation.resources();
        let first = stage.done(four_resources("lab")).await;
        let all = stage.simulation.resources();
        assert_eq!(first.outputs["vpc_id"], id_of(&all, "lab"));
        assert_eq!(
            all.table_of(text(&first.outputs["subnets"]["private"])).unwrap().0,
            &first.outputs["route_tables"]["private"]
        );
        assert_eq!(ending(stage.run(four_resources("lab")).await, Unchanged).outputs, first.outputs);

        let more = stage.done(two_tiers("lab")).await;
        assert_eq!(
            (more.created.len(), &more.outputs["subnets"]["private"]),
            (3, &first.outputs["subnets"]["private"])
        );
        assert!(ending(stage.run(four_resources("lab")).await, Unchanged).warnings[0].contains("`public`"));

        assert_eq!(stage.done(delete("lab")).await.deleted.len(), 6);
        assert_eq!(differences(&before, &stage.simulation.resources()), []);
        ending(stage.run(delete("lab")).await, Unchanged);
        ending(stage.run(json!({ "workflow": "network-delete", "vpc_id": first.outputs["vpc_id"] })).await, Unchanged);
    });
}

#[test]
fn contradictions_zones_and_quotas_are_refused_all_at_once() {
    on_stage(async |stage| {
        stage.done(four_resources("lab")).await;
        let subnets = json!([
            { "name": "private", "cidr": "10.20.2.0/24", "availability_zone": "us-east-1b", "public": true },
            { "name": "second", "cidr": "10.20.1.128/25", "availability_zone": "eu-west-1a" },
        ]);
        let codes =
            stage.refusal(with(four_resources("lab"), json!({ "cidr": "10.20.0.0/17", "subnets": subnets }))).await;
        assert_eq!(
            codes,
            [
                "NetworkDiffers",
                "SubnetDiffers",
                "SubnetDiffers",
                "SubnetDiffers",
                "InvalidZone",
                "InvalidSubnet.Conflict"
            ]
        );

        stage.simulation.with_account(|account| {
            account.quotas.extend([("L-F678F1CE".into(), 2), ("L-A4707A72".into(), 1), ("L-407747CB".into(), 1)])
        });
        assert_eq!(
            stage.refusal(two_tiers("other")).await,
            ["VpcLimitExceeded", "InternetGatewayLimitExceeded", "SubnetLimitExceeded"]
        );
    });
}

#[test]
fn a_quota_that_fills_after_the_plan_is_explained_and_rolled_back() {
    on_stage(async |stage| {
        let before = stage.simulation.resources();
        stage.set_faults(&["ec2:CreateInternetGateway:quota"]);
        let cause = ending(stage.run(two_tiers("lab")).await, RolledBack).cause.unwrap();
        assert!(cause.error.hint.contains("L-A4707A72"), "{cause:?}");
        assert_eq!(differences(&before, &stage.simulation.resources()), []);
    });
}

#[test]
fn two_requests_for_one_name_make_one_network_and_a_pattern_is_only_a_name() {
    on_stage_with(sample_account(), lagging(20), async |stage| {
        let runs = [stage.start(two_tiers("lab")), stage.start(two_tiers("lab"))];
        assert_eq!([result(&runs[0]).await.outcome, result(&runs[1]).await.outcome], [Done, Unchanged]);
        ending(stage.run(delete("la*")).await, Unchanged);
        assert_eq!(stage.simulation.resources().vpcs.len(), 2);
    });
}

#[test]
fn egress_waits_for_a_network_that_is_still_being_built() {
    on_stage(async |stage| {
        let building = stage.start(two_tiers("lab"));
        while stage.simulation.resources().subnets.len() < 9 {
            pause(1).await;
        }
        let egress = stage.done(enable(&[&id_of(&stage.simulation.resources(), "private")])).await;
        assert!(ending(result(&building).await, Done).ended_at < egress.ended_at);
    });
}

#[test]
fn a_new_network_is_undone_unless_something_has_moved_in() {
    on_stage(async |stage| {
        let before = stage.simulation.resources();
        let made = stage.done(two_tiers("lab")).await;
        stage.edit(|all| add_interface(all, "eni-0d000000000000001", Interface::default())).await;
        let refusal = ending(stage.amend("undo", &made).await, Refused);
        assert!(refusal.reasons.iter().all(|reason| reason.message.contains("eni-0d000000000000001")), "{refusal:#?}");
        stage.edit(|all| drop(all.interfaces.remove("eni-0d000000000000001"))).await;
        ending(stage.amend("undo", &made).await, Done);
        assert_eq!(differences(&before, &stage.simulation.resources()), []);
    });
}

#[test]
fn a_table_that_is_deleted_under_the_change_is_said_to_have_vanished() {
    for doomed_after in ["ec2:CreateRouteTable", "ec2:AssociateRouteTable"] {
        on_stage_with(sample_account(), lagging(0), async |stage| {
            let (before, run) = (stage.simulation.resources(), stage.start(four_resources("lab")));
            while !stage.take_calls().iter().any(|call| call.action == doomed_after) {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            let mut table = String::new();
            stage.simulation.edit(|all| {
                table = all
                    .route_tables
                    .iter()
                    .find(|(_, table)| table.tags.contains_key("stepback:change"))
                    .unwrap()
                    .0
                    .clone();
                all.route_tables.remove(&table);
            });
            let error = ending(result(&run).await, RolledBack).cause.unwrap().error;
            assert!(
                error.message.contains("vanished") && error.hint.contains(&format!("stepback why {table}")),
                "{error:?}"
            );
            assert_eq!(differences(&before, &stage.simulation.resources()), []);
        });
    }
}

#[test]
fn a_subnet_moves_in_one_call_and_undo_restores_either_kind_of_table() {
    for (subnet, call) in [(DATA_A, "ec2:AssociateRouteTable"), (DATA_B, "ec2:ReplaceRouteTableAssociation")] {
        on_stage(async |stage| {
            let before = stage.simulation.resources();
            let request = move_to(subnet, APP_A_TABLE);
            let lost = if subnet == DATA_B { stage.losses(request.clone()).await } else { Vec::new() };
            let request = with(request, json!({ "accept": lost }));
            let moved = stage.done(request.clone()).await;
            let writes: Vec<_> =
                stage.take_calls().into_iter().filter(is_resource_write).map(|call| call.action).collect();
            assert_eq!(writes, [call]);
            assert_eq!(moved.warnings.iter().any(|warning| warning.contains(PEERING)), subnet == DATA_B);
            ending(stage.run(request).await, Unchanged);
            ending(stage.amend("undo", &moved).await, Done);
            assert_eq!(differences(&before, &stage.simulation.resources()), []);
        });
    }
}

#[test]
fn a_subnet_is_not_moved_to_another_vpc_or_away_from_under_its_gateway() {
    on_stage(async |stage| {
        ending(stage.run(move_to(DATA_A, MAIN_TABLE)).await, Unchanged);
        let other = stage.done(four_resources("lab")).await;
        assert_eq!(
            stage.refusal(move_to(DATA_A, text(&other.outputs["route_tables"]["private"]))).await,
            ["InvalidRouteTableID.NotFound"]
        );
        stage.done(enable(&[APP_A])).await;
        assert!(stage.refusal(move_to(PUBLIC_A, APP_A_TABLE)).await.contains(&"HostsGateway".to_owned()));
    });
}

#[test]
fn every_blocker_is_named_before_anything_is_deleted() {
    on_stage(async |stage| {
        stage.done(two_tiers("lab")).await;
        stage
            .edit(|all| {
                let vpc = id_of(all, "lab");
                all.instances.insert("i-0d000000000000001".into(), Instance::default());
                add_interface(
                    all,
                    "eni-0d000000000000001",
                    Interface { instance: Some("i-0d000000000000001".into()), ..Interface::default() },
                );
                for id in ["eni-0d000000000000002", "eni-0d000000000000003"] {
                    add_interface(
                        all,
                        id,
                        Interface {
                            description: "ELB app/shop/1".into(),
                            requester: Some("amazon-elb".into()),
                            ..Interface::default()
                        },
                    );
                }
                add_interface(all, "eni-0d000000000000004", Interface::default());
                let interfaces = ["eni-0d000000000000005".to_owned()].into();
                let endpoint = Endpoint { vpc: vpc.clone(), interfaces, ..Endpoint::default() };
                all.endpoints.insert("vpce-0d000000000000001".into(), endpoint);
                all.peerings.insert(
                    "pcx-0d000000000000001".into(),
                    Peering { requester: VPC.into(), accepter: vpc.clone(), ..Peering::default() },
                );
                all.vpn_gateways
                    .insert("vgw-0d000000000000001".into(), VpnGateway { vpc: Some(vpc), ..VpnGateway::default() });
                let public = id_of(all, "public");
                all.tags_mut(&public).unwrap().insert("stepback:protect".into(), String::new());
            })
            .await;
        stage.take_calls();
        let reasons = ending(stage.run(delete("lab")).await, Refused).reasons;
        let named = [
            "endpoint `vpce-",
            "instance `i-",
            "interface `eni-0d000000000000004",
            "load balancer `app/shop/1`",
            "peering `pcx-",
            "vpn-gateway `vgw-",
            "stepback:protect",
        ];
        assert_eq!(reasons.len(), named.len(), "{reasons:#?}");
        assert!(reasons.iter().zip(named).all(|(reason, name)| reason.message.contains(name)), "{reasons:#?}");
        assert!(!stage.take_calls().iter().any(is_resource_write));
    });
}

#[test]
fn an_interface_that_the_account_hides_is_a_blocker_too() {
    on_stage(async |stage| {
        stage.done(two_tiers("lab")).await;
        let hidden = Interface { is_hidden: true, ..Interface::default() };
        stage.edit(|all| add_interface(all, "eni-0d000000000000001", hidden)).await;
        let reasons = ending(stage.run(delete("lab")).await, Refused).reasons;
        assert!(matches!(&reasons[..], [only] if only.message.contains("eni-0d000000000000001")), "{reasons:#?}");
    });
}

#[test]
fn neither_a_default_vpc_nor_another_accounts_is_deleted() {
    on_stage(async |stage| {
        let vpc = text(&stage.done(four_resources("lab")).await.outputs["vpc_id"]).to_owned();
        stage
            .edit(|all| {
                let vpc = all.vpcs.get_mut(&vpc).unwrap();
                (vpc.is_default, vpc.owner) = (true, Some("210987654321".into()));
            })
            .await;
        assert_eq!(
            stage.refusal(json!({ "workflow": "network-delete", "vpc_id": vpc })).await,
            ["OtherAccount", "DefaultVpc"]
        );
    });
}

#[test]
fn the_wait_for_lingering_interfaces_has_a_bound_and_sees_what_comes_meanwhile() {
    for (newcomer, code) in [(false, "StillLingering"), (true, "Drifted")] {
        on_stage(async |stage| {
            let vpc = text(&stage.done(four_resources("lab")).await.outputs["vpc_id"]).to_owned();
            let gone_at = Some(stage.simulation.now() + Duration::from_secs(86_400));
            stage
                .edit(|all| {
                    add_interface(
                        all,
                        "eni-0d000000000000001",
                        Interface { managed_as: Some("lambda".into()), gone_at, ..Interface::default() },
                    )
                })
                .await;
            stage.take_calls();
            let run = stage.start(delete("lab"));
            pause(60).await;
            if newcomer {
                stage.simulation.edit(|all| {
                    drop(all.subnets.insert(
                        "subnet-0d000000000000001".into(),
                        Subnet { vpc, zone: "us-east-1a".into(), ..Subnet::default() },
                    ))
                });
            }
            assert_eq!(ending(result(&run).await, RolledBack).cause.unwrap().error.code, code);
            assert!(!stage.take_calls().iter().any(is_resource_write));
        });
    }
}

#[test]
fn a_network_that_is_claimed_before_the_first_deletion_is_put_back() {
    for (key, code) in [("stepback:protect", "Protected"), ("ExpiresBy", "NotExpired")] {
        on_stage_with(sample_account(), lagging(0), async |stage| {
            let made = stage.done(two_tiers("lab")).await.outputs;
            stage.done(enable(&[text(&made["subnets"]["private"])])).await;
            let run = stage.start(with(delete("lab"), json!({ "sweep": {} })));
            while !stage.take_calls().iter().any(|call| call.action == "ec2:DeleteRoute") && run.result().is_none() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            stage
                .simulation
                .edit(|all| drop(all.tags_mut(text(&made["vpc_id"])).unwrap().insert(key.into(), "never".into())));
            assert_eq!(ending(result(&run).await, RolledBack).cause.unwrap().error.code, code);
        });
    }
}

#[test]
fn an_idle_batch_environment_is_a_blocker_too() {
    on_stage_with(batch_account(), lagging(0), async |stage| {
        let reasons = ending(stage.run(json!({ "workflow": "network-delete", "vpc_id": VPC })).await, Refused).reasons;
        assert!(
            reasons
                .iter()
                .any(|reason| reason.message.contains("compute-environment `etl`") && reason.message.contains(APP_A)),
            "{reasons:#?}"
        );
    });
}

#[test]
fn a_network_with_more_tables_than_a_filter_takes_is_deleted_and_can_be_followed_at_once() {
    on_stage_with(sample_account(), lagging(0), async |stage| {
        let before = stage.simulation.resources();
        stage.done(four_resources("lab")).await;
        stage.simulation.edit(|all| {
            let vpc = id_of(all, "lab");
            let own = all.route_tables.values().find(|table| table.vpc == vpc && !table.associations.is_empty());
            let spare = RouteTable { associations: Default::default(), ..own.unwrap().clone() };
            all.route_tables.extend((0..201).map(|number| (format!("rtb-0d{number:015}"), spare.clone())));
        });
        stage.done(delete("lab")).await;
        assert_eq!(differences(&before, &stage.simulation.resources()).len(), 0);
        stage.done(four_resources("lab")).await;
    });
}
