//! The janitor: what it deletes, and above all what it keeps.

use serde_json::{Value, json};
use stepback_engine::Thrown;
use stepback_model::report::Outcome::*;
use stepback_model::report::Report;
use stepback_rehearsal::{differences, is_resource_write, ledger_of};
use stepback_sandbox::Conditions;
use stepback_sandbox::resources::{Address, HostedZone, RecordSet};
use stepback_sandbox::sample::*;
use stepback_statemachines::janitor::{REPORT, Row, Verdict};

use crate::edits::tag;
use crate::network_subjects::{four_resources, id_of, two_tiers};
use crate::stage::*;

pub const PAST: &str = "2029-06-01";
const A_DAY: u64 = 86_400;

pub fn clean_up(more: Value) -> Value {
    with(json!({ "workflow": "janitor", "mode": "delete", "grace": "0s" }), more)
}

fn address(number: usize) -> String {
    format!("eipalloc-0e{number:015}")
}

/// An idle address for each text, numbered from 0.
async fn add_addresses(stage: &Stage, expiries: &[&str]) {
    stage.simulation.edit(|all| {
        for (number, expiry) in expiries.iter().enumerate() {
            let tags = [("ExpiresBy".to_owned(), expiry.to_string())].into();
            all.addresses
                .insert(address(number), Address { ip: format!("192.0.2.{number}"), tags, ..Address::default() });
        }
    });
    pause(60).await;
}

async fn expired_gateway(stage: &Stage) -> String {
    let outputs = stage.done(with(enable(&[APP_A]), json!({ "expires": PAST }))).await.outputs;
    outputs["gateways"]["us-east-1a"].as_str().unwrap().to_owned()
}

pub struct Cleanup {
    pub report: Report,
    rows: Vec<Row>,
}

impl Cleanup {
    /// A run that deletes all that is due, without a grace.
    pub async fn of(stage: &Stage) -> Self {
        Self::by(stage, clean_up(json!({}))).await
    }

    pub async fn by(stage: &Stage, request: Value) -> Self {
        let report = stage.run(request).await;
        assert!(matches!(report.outcome, Done | Unchanged), "{report:#?}");
        Self { rows: ledger_of(&stage.simulation).list(report.id.as_ref().unwrap(), REPORT).await.unwrap(), report }
    }

    pub fn ids(&self, verdict: Verdict) -> Vec<&str> {
        self.rows.iter().filter(|row| row.verdict == verdict).map(|row| row.id.as_str()).collect()
    }

    #[track_caller]
    pub fn keeps(&self, id: &str, because: &str) {
        let row = self.rows.iter().find(|row| row.id == id).unwrap();
        assert!(row.verdict == Verdict::Kept && row.reason.contains(because), "{row:?}");
    }
}

#[test]
fn a_report_and_a_plan_say_what_would_go_and_touch_nothing() {
    on_stage(async |stage| {
        add_addresses(stage, &[PAST, "2031-01-01", "never", "01/02/2029", ""]).await;
        stage.edit(|all| tag(all, API_ADDRESS, "expiresby", PAST)).await;
        let planned = ending(stage.run(clean_up(json!({ "plan_only": true }))).await, Planned);
        assert_eq!(planned.plan.unwrap().steps.len(), 1);
        assert!(!stage.take_calls().iter().any(|call| call.is_write));

        let cleanup = Cleanup::by(stage, json!({ "workflow": "janitor" })).await;
        assert_eq!(cleanup.ids(Verdict::WouldDelete), [address(0)]);
        assert_eq!(cleanup.report.outputs["monthly_to_save_usd"], 3.65);
        cleanup.keeps(&address(1), "expires at 2031-01-01T23:59:59Z");
        cleanup.keeps(&address(2), "never");
        cleanup.keeps(&address(3), "not one clear date");
        cleanup.keeps(&address(4), "not one clear date");
        cleanup.keeps(API_ADDRESS, API);
        cleanup.keeps(IDLE_ADDRESS, "no `ExpiresBy`");
        assert_eq!(cleanup.report.warnings.len(), 2);
        assert!(!stage.take_calls().iter().any(is_resource_write));
    });
}

#[test]
fn it_announces_waits_out_the_grace_and_starts_over_for_a_new_expiry() {
    on_stage(async |stage| {
        let request = json!({ "workflow": "janitor", "mode": "delete" });
        add_addresses(stage, &[PAST, PAST, PAST]).await;
        assert_eq!(Cleanup::by(stage, request.clone()).await.ids(Verdict::Announced).len(), 3);
        let event = stage.events("stepback").pop().unwrap().to_string();
        assert!(event.contains(&address(0)) && event.contains("will be deleted after"), "{event}");
        pause(A_DAY / 2).await;
        assert_eq!(Cleanup::by(stage, request.clone()).await.ids(Verdict::Announced).len(), 3);
        stage.edit(|all| tag(all, &address(1), "ExpiresBy", "2029-07-01")).await;
        stage.edit(|all| tag(all, &address(2), "ExpiresBy", "2031-01-01")).await;
        pause(A_DAY / 2).await;
        let cleanup = Cleanup::by(stage, request).await;
        assert_eq!(cleanup.ids(Verdict::Deleted), [address(0)]);
        assert_eq!(cleanup.ids(Verdict::Announced), [address(1)]);
        assert_eq!(stage.simulation.resources().addresses.len(), 4);
        assert_eq!(cleanup.report.outputs["monthly_saved_usd"], json!(3.65));
        assert_eq!(ending(stage.amend("undo", &cleanup.report).await, Refused).reasons[0].code, "Irreversible");
    });
}

#[test]
fn the_oldest_go_first_up_to_the_limit_and_one_failure_stops_no_other() {
    on_stage(async |stage| {
        add_addresses(stage, &["2029-04-01", "2029-01-01", "2029-03-01", "2029-02-01"]).await;
        stage.set_faults(&["ec2:ReleaseAddress:deny@1"]);
        let cleanup = Cleanup::by(stage, clean_up(json!({ "max_deletions": 3 }))).await;
        assert_eq!((cleanup.ids(Verdict::Deleted).len(), cleanup.ids(Verdict::Failed).len()), (2, 1));
        assert_eq!(cleanup.ids(Verdict::Remaining), [address(0)]);
        let warnings = &ending(cleanup.report, Done).warnings;
        assert!(warnings[0].contains("UnauthorizedOperation") && warnings[1].contains("1 more"), "{warnings:?}");
        assert_eq!(Cleanup::of(stage).await.ids(Verdict::Deleted).len(), 2);
        ending(stage.run(clean_up(json!({}))).await, Unchanged);
    });
}

#[test]
fn an_expired_network_goes_with_its_gateway_and_then_its_address() {
    on_stage(async |stage| {
        let (before, soon) = (stage.simulation.resources(), json!({ "expires": "1h" }));
        let made = stage.done(with(two_tiers("lab"), soon.clone())).await;
        stage.done(with(enable(&[made.outputs["subnets"]["private"].as_str().unwrap()]), soon)).await;
        ending(stage.run(clean_up(json!({}))).await, Unchanged);
        pause(7200).await;
        let cleanup = Cleanup::of(stage).await;
        assert_eq!(cleanup.ids(Verdict::Deleted).len(), 2);
        assert_eq!(cleanup.report.outputs["monthly_saved_usd"], json!(36.5));
        assert_eq!(differences(&before, &stage.simulation.resources()), []);
    });
}

#[test]
fn a_vpc_and_its_parts_protect_each_other() {
    on_stage(async |stage| {
        stage.done(with(four_resources("lab"), json!({ "expires": PAST }))).await;
        let gateway = expired_gateway(stage).await;
        let (gateway, all) = (gateway.as_str(), stage.simulation.resources());
        let (vpc, subnet) = (id_of(&all, "lab"), id_of(&all, "private"));
        stage.edit(|all| tag(all, &subnet, "ExpiresBy", "2031-01-01")).await;
        let cleanup = Cleanup::of(stage).await;
        cleanup.keeps(&vpc, &subnet);
        cleanup.keeps(gateway, APP_A_TABLE);

        stage.edit(|all| drop(all.route_tables.get_mut(APP_A_TABLE).unwrap().routes.remove("0.0.0.0/0"))).await;
        stage.edit(|all| tag(all, VPC, "ExpiresBy", "never")).await;
        Cleanup::of(stage).await.keeps(gateway, VPC);
        stage.edit(|all| tag(all, VPC, "ExpiresBy", PAST)).await;
        let cleanup = Cleanup::of(stage).await;
        cleanup.keeps(VPC, "in use by instance");
        assert_eq!(cleanup.ids(Verdict::Deleted), [gateway, &all.nat_gateways[gateway].address]);
    });
}

#[test]
fn what_is_excluded_protected_managed_or_unreadable_is_kept() {
    on_stage(async |stage| {
        add_addresses(stage, &[PAST; 5]).await;
        let lab = stage.done(with(four_resources("lab"), json!({ "expires": PAST, "tags": { "team": "qa" } }))).await;
        stage
            .edit(|all| {
                (0..4).for_each(|number| tag(all, &address(number), "team", "qa"));
                for (number, key, value) in
                    [(0, "Env", "PROD"), (1, "stepback:protect", ""), (2, "ManagedBy", "terraform")]
                {
                    tag(all, &address(number), key, value);
                }
            })
            .await;
        stage.set_faults(&["ec2:DescribeVpcEndpoints:deny"]);
        let request = clean_up(json!({ "include": { "tags": { "team": "qa" } }, "exclude": ["env=prod"] }));
        let cleanup = Cleanup::by(stage, request).await;
        for (number, because) in [(0, "excluded"), (1, "stepback:protect"), (2, "managed"), (4, "outside `include`")] {
            cleanup.keeps(&address(number), because);
        }
        cleanup.keeps(lab.outputs["vpc_id"].as_str().unwrap(), "could not be read");
        assert_eq!(cleanup.ids(Verdict::Deleted), [address(3)]);
    });
}

#[test]
fn the_untagged_go_only_that_long_after_they_were_first_seen() {
    on_stage(async |stage| {
        let request = clean_up(json!({ "include": "address", "untagged_after": "7d" }));
        Cleanup::by(stage, request.clone()).await.keeps(IDLE_ADDRESS, "may go without one until");
        pause(6 * A_DAY).await;
        let untagged = Address { ip: "192.0.2.1".into(), ..Address::default() };
        stage.edit(|all| drop(all.addresses.insert(address(0), untagged))).await;
        ending(stage.run(request.clone()).await, Unchanged);
        pause(2 * A_DAY).await;
        assert_eq!(Cleanup::by(stage, request).await.ids(Verdict::Deleted), [IDLE_ADDRESS]);
    });
}

#[test]
fn the_tag_and_the_use_are_read_again_under_the_lock() {
    on_stage_with(sample_account(), lagging(0), async |stage| {
        add_addresses(stage, &[PAST, PAST]).await;
        let run = stage.start(clean_up(json!({})));
        while !run.history().iter().any(|event| event.details["name"] == "DispatchDeletions") {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        stage.simulation.edit(|all| {
            tag(all, &address(0), "ExpiresBy", "2031-01-01");
            tag(all, &address(1), "stepback:change", "earlier");
            all.addresses.get_mut(&address(1)).unwrap().association =
                all.addresses.get_mut(API_ADDRESS).unwrap().association.take();
        });
        let warnings = ending(result(&run).await, Done).warnings;
        assert!(warnings[0].contains("ExpiryChanged") && warnings[1].contains("InUse"), "{warnings:?}");
        assert!(!stage.take_calls().iter().any(is_resource_write));
    });
}

#[test]
fn it_skips_what_a_change_holds() {
    on_stage(async |stage| {
        stage.set_faults(&["ec2:AssociateRouteTable:deny"]);
        let request = with(four_resources("lab"), json!({ "expires": PAST, "on_failure": "hold" }));
        let stuck = ending(stage.run(request).await, Stuck);
        let vpc = id_of(&stage.simulation.resources(), "lab");
        Cleanup::of(stage).await.keeps(&vpc, stuck.id.unwrap().as_str());
    });
}

#[test]
fn a_late_twin_goes_but_not_what_an_abandoned_change_left() {
    on_stage_with(sample_account(), lagging(0), async |stage| {
        stage.set_faults(&["ec2:AllocateAddress:error@1"]);
        let made = stage.done(attach_web()).await.outputs["allocation_id"].as_str().unwrap().to_owned();
        stage
            .edit(|all| {
                let twin = Address { ip: "192.0.2.1".into(), association: None, ..all.addresses[&made].clone() };
                all.addresses.insert(address(0), twin);
                all.addresses.get_mut(&made).unwrap().association = None;
            })
            .await;
        stage.set_faults(&["ec2:AllocateAddress:lose-reply@1", "ec2:AssociateAddress:deny"]);
        let held = stage
            .run(json!({ "workflow": "eip-attach", "name": "spare", "target": STANDBY, "on_failure": "hold" }))
            .await;
        ending(stage.amend("abandon", &ending(held, Stuck)).await, Done);
        let cleanup = Cleanup::of(stage).await;
        assert_eq!(cleanup.ids(Verdict::Deleted), [address(0)]);
        assert_eq!(stage.simulation.resources().addresses.len(), 4);
    });
}

#[test]
fn batch_goes_queue_first_and_only_without_jobs() {
    on_stage_with(batch_account(), lagging(5), async |stage| {
        let expire = |tags: &mut stepback_sandbox::resources::Tags| drop(tags.insert("ExpiresBy".into(), PAST.into()));
        stage.edit(|all| expire(&mut all.batch.environments.get_mut(ENVIRONMENT).unwrap().life.tags)).await;
        Cleanup::of(stage).await.keeps(ENVIRONMENT, "running jobs");
        pause(3600).await;
        Cleanup::of(stage).await.keeps(ENVIRONMENT, QUEUE);
        stage.edit(|all| expire(&mut all.batch.queues.get_mut(QUEUE).unwrap().life.tags)).await;
        assert_eq!(Cleanup::of(stage).await.ids(Verdict::Deleted), [QUEUE, ENVIRONMENT]);
        let batch = &stage.simulation.resources().batch;
        assert!(!batch.environments.values().any(|one| one.life.is_there()));
        assert!(!batch.queues.values().any(|one| one.life.is_there()));
    });
}

#[test]
fn a_run_that_is_stopped_at_any_state_ends_and_starts_nothing_more() {
    let mut states = Vec::new();
    for stopped_at in 0.. {
        let was_stopped = on_stage(async |stage| {
            stage.runner.sends_status_events.set(true);
            add_addresses(stage, &[PAST; 12]).await;
            let run = stage.start(clean_up(json!({ "id": "cleanup" })));
            let mut entered = Vec::new();
            while entered.len() <= stopped_at && run.result().is_none() {
                let seen = run.history().len();
                let names =
                    run.events_after(seen).await.into_iter().filter(|event| event.kind.ends_with("StateEntered"));
                let names = names.map(|event| event.details["name"].clone());
                entered.extend(names.filter(|name| !entered.contains(name)).collect::<Vec<_>>());
            }
            run.stop(Thrown::default()).await;
            let release = stage.runner.place.state_machine_arn("eip-release");
            let started = stage.runner.runs().iter().filter(|run| run.start.state_machine_arn == release).count();
            pause(900).await;
            stage.runner.start_recovery(Value::Null).unwrap();
            stage.runner.idle().await;
            assert!(ledger_of(&stage.simulation).open_headers().await.unwrap().is_empty());
            let gone = 14 - stage.simulation.resources().addresses.len();
            let listed =
                ledger_of(&stage.simulation).result(&"cleanup".into()).await.map_or(0, |report| report.deleted.len());
            assert_eq!((gone, listed), (started, started), "stopped at {entered:?}");
            states = entered;
            run.status() == "ABORTED"
        });
        if !was_stopped {
            break;
        }
    }
    assert!(states.contains(&json!("StartChild")), "{states:?}");
}

/// `STEPBACK_SEEDS=1000` is the full search.
#[test]
fn four_resources_are_built_at_any_lag_while_the_janitor_deletes() {
    for seed in seeds(16) {
        let lag = std::time::Duration::from_secs(seed % 30);
        on_stage_with(sample_account(), Conditions { seed, lag, ..Conditions::default() }, async |stage| {
            stage.done(with(four_resources("old"), json!({ "expires": PAST }))).await;
            // Expired from the start, so only its lock keeps the janitor off it until it is done.
            let building = stage.start(with(four_resources("lab"), json!({ "expires": PAST })));
            let cleaning = async {
                pause(seed / 30 % 5).await;
                let mut deleted = Vec::new();
                while deleted.is_empty() || building.result().is_none() {
                    deleted.extend(stage.run(clean_up(json!({}))).await.deleted);
                    pause(3).await;
                }
            };
            let built = async {
                let outputs = ending(result(&building).await, Done).outputs;
                let all = stage.simulation.resources();
                assert_eq!(
                    all.table_of(outputs["subnets"]["private"].as_str().unwrap()).unwrap().0,
                    &outputs["route_tables"]["private"],
                    "seed {seed}"
                );
            };
            tokio::join!(built, cleaning);
        });
    }
}

#[test]
fn two_gateways_of_one_vpc_go_one_after_the_other() {
    on_stage(async |stage| {
        stage.done(with(enable(&[APP_A, APP_B]), json!({ "expires": PAST }))).await;
        stage
            .edit(|all| {
                all.route_tables
                    .values_mut()
                    .for_each(|table| table.routes.retain(|_, target| !target.starts_with("nat-")))
            })
            .await;
        assert_eq!(Cleanup::of(stage).await.ids(Verdict::Deleted).len(), 4);
    });
}

#[test]
fn a_vpc_keeps_its_parked_address_and_an_excluded_one_its_gateway() {
    on_stage(async |stage| {
        let gateway = expired_gateway(stage).await;
        stage.edit(|all| drop(all.route_tables.get_mut(APP_A_TABLE).unwrap().routes.remove("0.0.0.0/0"))).await;
        stage.done(enable(&[APP_B])).await;
        let parked = stage.done(disable(&[APP_B])).await.outputs["kept_ips"][0].clone();
        let parked =
            stage.simulation.resources().addresses.iter().find(|(_, address)| parked == address.ip).unwrap().0.clone();
        let more = json!({ "include": ["address", "nat-gateway"], "exclude": [VPC, IDLE_IP], "untagged_after": "0s" });
        let cleanup = Cleanup::by(stage, clean_up(more)).await;
        cleanup.keeps(gateway.as_str(), "which is excluded");
        cleanup.keeps(&parked, "kept for the egress");
        cleanup.keeps(IDLE_ADDRESS, "excluded");
    });
}

#[test]
fn use_clears_an_announcement_and_what_keeps_failing_goes_last() {
    on_stage(async |stage| {
        add_addresses(stage, &["2029-01-01", PAST]).await;
        stage.set_faults(&["ec2:ReleaseAddress:deny"]);
        for number in [0, 1, 0] {
            assert_eq!(
                Cleanup::by(stage, clean_up(json!({ "max_deletions": 1 }))).await.ids(Verdict::Failed),
                [address(number)]
            );
        }
        pause(A_DAY).await;
        let attached = stage.done(json!({ "workflow": "eip-attach", "address": address(0), "target": STANDBY })).await;
        pause(60).await;
        Cleanup::by(stage, json!({ "workflow": "janitor" })).await.keeps(&address(0), STANDBY);
        ending(stage.amend("undo", &attached).await, Done);
        pause(60).await;
        assert_eq!(Cleanup::by(stage, clean_up(json!({ "grace": "24h" }))).await.ids(Verdict::Announced), [address(0)]);
    });
}

#[test]
fn an_address_that_dns_names_stays_and_so_does_one_that_cannot_be_checked() {
    on_stage(async |stage| {
        add_addresses(stage, &[PAST; 3]).await;
        stage
            .edit(|all| {
                let values = ["192.0.2.0".to_owned()].into();
                let record =
                    RecordSet { name: "old.example.net.".into(), r#type: "A".into(), values, ..Default::default() };
                let zone = HostedZone { name: "example.net.".into(), private: false, records: [record].into() };
                all.hosted_zones.insert("Z0E0000000000001".into(), zone);
                all.addresses.get_mut(&address(1)).unwrap().ptr_record = Some("mail.example.com.".into());
            })
            .await;
        for read in ["route53:ListHostedZones", "route53:ListResourceRecordSets", "ec2:DescribeAddressesAttribute"] {
            stage.set_faults(&[&format!("{read}:deny")]);
            let cleanup = Cleanup::of(stage).await;
            cleanup.keeps(&address(2), "cannot be checked");
            assert_eq!(cleanup.report.warnings.len(), 1);
        }
        stage.set_faults(&[]);
        let cleanup = Cleanup::of(stage).await;
        cleanup.keeps(&address(0), "old.example.net");
        cleanup.keeps(&address(1), "mail.example.com");
        assert_eq!(cleanup.ids(Verdict::Deleted), [address(2)]);
    });
}
