//! What refuses a resize before any write.

use stepback_sandbox::resources::{Interface, Volume};

use super::*;
use crate::edits::{DEFAULT, Edit, add, route, set, table, tag};

fn add_interface(all: &mut Resources, instance: &str, device_index: u32) {
    let own =
        Interface { subnet: PUBLIC_A.into(), instance: Some(instance.into()), device_index, ..Interface::default() };
    let private_ip = format!("10.0.0.{}", 50 + device_index);
    all.interfaces.insert(format!("eni-0d00000000000000{device_index}"), Interface { private_ip, ..own });
}

fn add_volumes(all: &mut Resources, count: u32, key: Option<&str>) {
    let volume = Volume { instance: Some(API.into()), key: key.map(str::to_owned), ..Volume::default() };
    all.volumes.extend((0..count).map(|number| (format!("vol-0c{number:015}"), volume.clone())));
}

fn place(all: &mut Resources, strategy: &str) {
    all.capacity.placement_groups.insert("group".into(), strategy.into());
    machine(all, API).placement_group = Some("group".into());
}

fn name_auto_ip(all: &mut Resources) {
    let ip = all.interfaces[&interface_of(WEB)].auto_public_ip.clone().unwrap();
    add(all, set("www.example.com", "A", &[&ip]));
}

#[test]
fn each_obstacle_is_named() {
    let cases: &[(Edit, &str, &str)] = &[
        (|_| {}, "m5.enormous", "InvalidInstanceType"),
        (|_| {}, "m6g.large", "Architecture BootMode"),
        (|all| all.capacity.not_offered.extend([Capacity::key(ZONE_A, NEW)]), NEW, "NotOffered"),
        (|all| machine(all, API).boot_mode = Some("uefi".into()), "m4.large", "BootMode"),
        (|all| machine(all, API).has_ena = false, NEW, "EnaRequired"),
        (|all| machine(all, API).is_ebs_optimized = true, "t2.large", "EbsOptimized"),
        (|all| (1..3).for_each(|index| add_interface(all, API, index)), "t3.micro", "TooManyInterfaces"),
        (
            |all| {
                all.interfaces.get_mut(&interface_of(API)).unwrap().secondary_ips =
                    ["10.0.0.8", "10.0.0.9"].map(String::from).into()
            },
            "t3.micro",
            "TooManyAddresses",
        ),
        (|all| add_volumes(all, 28, None), NEW, "TooManyVolumes"),
        (|all| add_volumes(all, 1, Some("arn:aws:kms:us-east-1:999999999999:key/theirs")), NEW, "ForeignKey"),
        (|all| place(all, "cluster"), "t3.large", "PlacementGroup"),
        (|all| place(all, "spread"), NEW, "CannotReserve"),
        (|all| machine(all, API).tenancy = "host".into(), "c5.large", "DedicatedHost CannotReserve"),
        (|all| machine(all, API).platform = "Windows BYOL".into(), NEW, "CannotReserve"),
        (|all| machine(all, API).reservation_preference = "none".into(), NEW, "CannotReserve"),
        (|all| machine(all, API).reservation_target = Some("cr-0c000000000000001".into()), NEW, "BoundToReservation"),
        (|all| machine(all, API).lifecycle = Some("spot".into()), NEW, "NotOnDemand"),
        (|all| machine(all, API).hibernates = true, NEW, "Hibernation"),
        (|all| machine(all, API).is_stop_protected = true, "m6g.large", "Architecture BootMode StopProtected"),
        (|all| tag(all, API, "aws:autoscaling:groupName", "api"), NEW, "AutoScaling"),
        (|all| tag(all, API, "karpenter.sh/nodepool", "default"), NEW, "ServiceManaged"),
        (|all| tag(all, API, "aws:elasticmapreduce:job-flow-id", "j-1"), NEW, "ServiceManaged"),
        (|all| tag(all, API, "aws:cloudformation:stack-name", "api"), NEW, "Managed"),
        (|all| tag(all, API, "Terraform", "true"), NEW, "Managed"),
        (|all| all.instances.get_mut(API).unwrap().terminated = true, NEW, "InvalidInstanceID.NotFound"),
    ];
    for (edit, instance_type, codes) in cases {
        let found = on_edited_stage(edit, async |stage| stage.refusal(resize(API, instance_type)).await);
        assert_eq!(found.join(" "), *codes);
    }
}

#[test]
fn what_cannot_be_reserved_for_is_resized_without() {
    let edits: [Edit; 2] = [|all| place(all, "spread"), |all| machine(all, API).tenancy = "host".into()];
    for edit in edits {
        on_edited_stage(edit, async |stage| {
            assert_warns(&stage.done(unreserved(API)).await, "No capacity is reserved")
        });
    }
}

#[test]
fn each_loss_refuses_until_it_is_accepted_and_the_checker_sees_it() {
    let cases: [(Edit, String); 5] = [
        (|all| machine(all, WEB).instance_type = "m5d.large".into(), format!("data:{WEB}")),
        (name_auto_ip, "dns:www.example.com".into()),
        (|all| add_interface(all, WEB, 1), "address:198.51.100.7".into()),
        (|all| route(all, APP_A_TABLE, DEFAULT, &interface_of(WEB)), format!("downtime:{WEB}")),
        (
            |all| drop(table(all, APP_A_TABLE).advertised.insert("172.26.0.0/16".into(), interface_of(WEB))),
            format!("downtime:{WEB}"),
        ),
    ];
    for (edit, loss) in cases {
        assert_eq!(on_edited_stage(edit, async |stage| stage.losses(resize(WEB, NEW)).await), [loss.as_str()]);
        let accepting = subject(&[], edit, with(resize(WEB, NEW), json!({ "accept": [loss] })));
        let mut seen = stepback_rehearsal::Trial::default().run(&accepting).unwrap();
        assert_eq!((seen.outcome(), stepback_rehearsal::check(&seen)), (Some(Outcome::Done), vec![]));
        seen.request.common.accept.clear();
        assert_ne!(stepback_rehearsal::check(&seen), [], "{loss}");
    }
}

#[test]
fn a_customer_s_key_refuses_until_it_is_accepted_and_that_covers_the_undo() {
    fn arn(id: &str) -> String {
        format!("arn:aws:kms:{REGION}:{ACCOUNT}:key/{id}")
    }
    let cases: [(&str, Edit); 3] = [
        ("disks", |all| drop(all.tagged_elsewhere.insert(arn("disks"), [("team".into(), "data".into())].into()))),
        ("disks", |all| all.capacity.default_key = Some(arn("disks"))),
        ("mrk-1", |_| {}),
    ];
    for (key, sign) in cases {
        let edit = |all: &mut Resources| {
            add_volumes(all, 2, Some(&arn(key)));
            sign(all);
        };
        on_edited_stage(edit, async |stage| {
            let loss = format!("key-not-checked:{key}");
            assert_eq!(stage.losses(resize(API, NEW)).await, [loss.as_str()]);
            let report = stage.done(with(resize(API, NEW), json!({ "accept": [loss] }))).await;
            ending(stage.amend("undo", &report).await, Outcome::Done);
            assert_ends(stage, API, (OLD, "running", 0));
        });
    }
}

#[test]
fn aws_s_own_key_needs_no_accept_beside_a_customer_s() {
    let edit = |all: &mut Resources| {
        let arn = |id: &str| format!("arn:aws:kms:{REGION}:{ACCOUNT}:key/{id}");
        add_volumes(all, 1, Some(&arn("of-aws")));
        all.tagged_elsewhere.insert(arn("other"), [("team".into(), "data".into())].into());
    };
    on_edited_stage(edit, async |stage| drop(stage.done(resize(API, NEW)).await));
}

#[test]
fn an_undo_is_refused_for_a_record_on_the_new_ip() {
    on_stage(async |stage| {
        let report = stage.done(resize(WEB, NEW)).await;
        stage.edit(name_auto_ip).await;
        assert_eq!(stage.refused_undo(&report).await, ["Loss"]);
    });
}

#[test]
fn a_type_that_is_no_type_is_invalid() {
    for text in ["large", "m5.", "m5.*", "m5.large.x", "m5 .large"] {
        assert!(workflows().request(&resize(API, text)).is_err(), "{text}");
    }
    assert!(workflows().request(&with(resize(API, NEW), json!({ "reserve_capacity": "" }))).is_err());
}
