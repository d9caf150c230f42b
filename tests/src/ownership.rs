//! Whose a resource is: this change's, another installation's, or another tool's.

use serde_json::{Value, json};
use stepback_model::report::Outcome::*;
use stepback_model::tags::{self, ManagedTags, Marks};
use stepback_rehearsal::differences;
use stepback_sandbox::Account;
use stepback_sandbox::resources::batch::Batch;
use stepback_sandbox::sample::*;
use stepback_statemachines::janitor::Verdict;

use crate::batch::in_batch;
use crate::batch_subjects;
use crate::janitor::{Cleanup, PAST, clean_up};
use crate::network_subjects::{delete, four_resources, id_of, two_tiers};
use crate::stage::*;

/// A second installation in the same account.
fn beside(stage: &Stage) -> Stage {
    Stage { simulation: stage.simulation.clone(), runner: distribution().runner(&stage.simulation, "other") }
}

fn attach(name: &str, target: &str) -> Value {
    json!({ "workflow": "eip-attach", "id": "x", "name": name, "target": target })
}

fn network(name: &str) -> Value {
    with(four_resources(name), json!({ "id": "x" }))
}

/// Leaves an address that a change `x` made, idle, so that nothing but its tags protects it.
async fn leave_idle_address(stage: &Stage) -> String {
    let id = stage.done(attach("theirs", STANDBY)).await.outputs["allocation_id"].as_str().unwrap().to_owned();
    stage.simulation.edit(|all| all.addresses.get_mut(&id).unwrap().association = None);
    pause(60).await;
    id
}

/// Rewrites the account as it would be stored.
fn rewrite(stage: &Stage, edit: impl FnOnce(String) -> String) {
    stage.simulation.with_account(|account| *account = Account::from_json(edit(account.to_json()).as_bytes()).unwrap());
}

fn make_ledger_anew(stage: &Stage) {
    rewrite(stage, |text| {
        let mut stored: Value = serde_json::from_str(&text).unwrap();
        stored["account"]["tables"]["stepback-ledger"]["partitions"] = json!({});
        stored.to_string()
    });
}

/// As if a release without `stepback:origin` had made everything so far.
async fn forget_origins(stage: &Stage) {
    rewrite(stage, |text| text.replace(r#",\"tags_origin\":true"#, "").replace(tags::ORIGIN, "unrelated"));
    pause(60).await;
}

#[test]
fn a_change_neither_adopts_nor_deletes_what_a_namesake_made() {
    for (is_other_prefix, is_earlier_release) in [(true, false), (false, false), (true, true), (false, true)] {
        on_stage(async |stage| {
            let other = beside(stage);
            let first = if is_other_prefix { &other } else { stage };
            let theirs = leave_idle_address(first).await;
            if is_earlier_release {
                forget_origins(stage).await;
            }
            make_ledger_anew(stage);
            let before = stage.simulation.resources();
            // The first call is lost, so the step searches for what it may have made.
            stage.set_faults(&["ec2:AllocateAddress:error@1"]);
            let ours = stage.done(attach("ours", STANDBY)).await;
            assert_ne!(ours.outputs["allocation_id"], theirs);
            ending(stage.amend("undo", &ours).await, Done);
            assert_eq!(differences(&before, &stage.simulation.resources()), []);
        });
    }
}

#[test]
fn a_rollback_leaves_the_network_of_a_namesake_alone() {
    on_stage(async |stage| {
        beside(stage).done(network("theirs")).await;
        let before = stage.simulation.resources();
        stage.set_faults(&["ec2:CreateVpc:error@1", "ec2:CreateSubnet:lose-reply@1", "ec2:AssociateRouteTable:deny"]);
        ending(stage.run(network("ours")).await, RolledBack);
        assert_eq!(differences(&before, &stage.simulation.resources()), []);
    });
}

#[test]
fn namesakes_that_start_in_the_same_instant_each_get_their_own_network() {
    on_stage(async |stage| {
        let other = beside(stage);
        let (ours, theirs) = tokio::join!(stage.done(network("ours")), other.done(network("theirs")));
        assert_ne!(ours.outputs["route_tables"], theirs.outputs["route_tables"]);
    });
}

#[test]
fn what_an_earlier_release_made_is_undone_by_the_ids_in_its_journal() {
    on_stage(async |stage| {
        leave_idle_address(&beside(stage)).await;
        let before = stage.simulation.resources();
        let ours = stage.done(attach("ours", STANDBY)).await;
        forget_origins(stage).await;
        ending(stage.amend("undo", &ours).await, Done);
        assert!(stage.simulation.resources().addresses.keys().eq(before.addresses.keys()));
    });
}

#[test]
fn a_reply_that_an_earlier_release_lost_leaves_no_twin() {
    on_stage(async |stage| {
        let before = stage.simulation.resources().vpcs.len();
        stage.set_faults(&["ec2:CreateVpc:lose-reply@1"]);
        let run = stage.start(with(network("ours"), json!({ "on_failure": "hold" })));
        while stage.simulation.resources().vpcs.len() == before {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        stage.set_faults(&["ec2:DescribeVpcs:deny"]);
        let stuck = ending(result(&run).await, Stuck);
        stage.set_faults(&[]);
        forget_origins(stage).await;
        ending(stage.amend("resume", &stuck).await, Done);
        assert_eq!(stage.simulation.resources().vpcs.len(), before + 1);
    });
}

#[test]
fn a_request_with_the_most_tags_still_fits() {
    let most: Value = (0..45).map(|number| (format!("key{number}"), "value")).collect();
    on_stage(async |stage| stage.done(with(network("full"), json!({ "tags": most, "expires": "1d" }))).await);
}

#[test]
fn another_tools_tag_counts_in_any_spelling() {
    let is_managed = |tag: &str, list: &str| {
        Marks::read([tag.split_once('=').unwrap()], &ManagedTags::parse(list)).managed_by.is_some()
    };
    for tag in [
        "Terraform=true",
        "terraform=",
        "managed-by=Terraform",
        "Managed_By=terraform cloud",
        "Managed By=OpenTofu",
        "ManagedBy=terragrunt",
        "app.kubernetes.io/managed-by=pulumi",
        "ManagedByTerraform=yes",
        "Provisioner=ansible",
        "Owner=terraform",
        "ManagedBy=TF",
        "ManagedBy=cdktf",
        "managed_by=CloudFormation stack",
        "kops.k8s.io/cluster=shop",
        "user:Stack=prod",
        "aws:cloudformation:logical-id=Group",
        "aws-cdk:subnet-type=Public",
        "crossplane-kind=vpc.ec2.aws.upbound.io",
        "alpha.eksctl.io/cluster-name=shop",
        "KubernetesCluster=shop.example.com",
        "kubernetes.io/cluster/shop=owned",
        "sigs.k8s.io/cluster-api-provider-aws/cluster/shop=owned",
    ] {
        assert!(is_managed(tag, ManagedTags::DEFAULT), "{tag}");
    }
    for tag in [
        "Terraform=false",
        "ManagedBy=stepback",
        "ManagedBy=backops",
        "Name=terraform",
        "Project=terraform-runner",
        "kubernetes.io/cluster/terraform=shared",
        "kubernetes.io/role/elb=1",
    ] {
        assert!(!is_managed(tag, ManagedTags::DEFAULT), "{tag}");
    }
    assert!(is_managed("owning_team=Platform", "OwningTeam=platform"));
    assert!(is_managed("Terraform=true", "OwningTeam=platform"));
}

#[test]
fn the_janitor_takes_no_namesakes_address_for_a_twin() {
    for is_other_prefix in [true, false] {
        on_stage(async |stage| {
            let other = beside(stage);
            let theirs = leave_idle_address(if is_other_prefix { &other } else { stage }).await;
            make_ledger_anew(stage);
            stage.set_faults(&["ec2:AllocateAddress:error@1"]);
            stage.done(attach("ours", STANDBY)).await;
            Cleanup::by(stage, clean_up(json!({}))).await.keeps(&theirs, "no `ExpiresBy`");
        });
    }
}

#[test]
fn the_janitor_keeps_what_another_installations_change_holds_until_that_has_ended() {
    on_stage(async |stage| {
        let other = beside(stage);
        stage.set_faults(&["ec2:AssociateRouteTable:deny"]);
        let held = with(network("theirs"), json!({ "expires": PAST, "on_failure": "hold" }));
        let stuck = ending(other.run(held).await, Stuck);
        stage.set_faults(&[]);
        let vpc = id_of(&stage.simulation.resources(), "theirs");
        Cleanup::by(stage, clean_up(json!({}))).await.keeps(&vpc, "held by change `x` of installation `other`");
        ending(other.amend("resume", &stuck).await, Done);
        pause(60).await;
        assert_eq!(Cleanup::by(stage, clean_up(json!({}))).await.ids(Verdict::Deleted), [vpc]);
    });
}

#[test]
fn the_janitor_deletes_what_an_earlier_release_made_only_if_its_own_ledger_has_it() {
    on_stage(async |stage| {
        let expired = |name| with(network(name), json!({ "expires": PAST }));
        beside(stage).done(expired("theirs")).await;
        stage.done(expired("ours")).await;
        forget_origins(stage).await;
        let all = stage.simulation.resources();
        let cleanup = Cleanup::by(stage, clean_up(json!({}))).await;
        cleanup.keeps(&id_of(&all, "theirs"), "not in this ledger");
        assert_eq!(cleanup.ids(Verdict::Deleted), [id_of(&all, "ours")]);
    });
}

#[test]
fn a_stacks_batch_resources_are_neither_altered_nor_swept() {
    for (kind, path, name) in [
        ("AWS::Batch::ComputeEnvironment", "compute-environment", ENVIRONMENT),
        ("AWS::Batch::JobQueue", "job-queue", QUEUE),
    ] {
        let expired = |batch: &mut Batch| {
            batch.jobs.clear();
            let queues = batch.queues.values_mut().map(|queue| &mut queue.life);
            for life in batch.environments.values_mut().map(|one| &mut one.life).chain(queues) {
                life.tags.insert("ExpiresBy".into(), PAST.into());
            }
        };
        in_batch(expired, async |stage| {
            let arn = format!("arn:aws:batch:{REGION}:{ACCOUNT}:{path}/{name}");
            stage.simulation.with_account(|account| account.put_in_stack("data", "Part", kind, &arn));
            for request in [batch_subjects::add_group(2), batch_subjects::delete()] {
                assert_eq!(stage.refusal(request).await, ["Managed"]);
            }
            stage.set_faults(&["cloudformation:*:deny"]);
            stage.refusal(batch_subjects::delete()).await;
            Cleanup::by(stage, clean_up(json!({}))).await.keeps(name, "cannot be checked");
            stage.set_faults(&[]);
            Cleanup::by(stage, clean_up(json!({}))).await.keeps(name, "stack `data`");
        });
    }
}

#[test]
fn a_stacks_route_or_attachment_keeps_a_vpc_that_no_stack_has() {
    for kind in ["AWS::EC2::Route", "AWS::EC2::VPCGatewayAttachment"] {
        on_stage(async |stage| {
            let made = stage.done(with(two_tiers("lab"), json!({ "expires": PAST }))).await.outputs;
            let id = match kind {
                "AWS::EC2::Route" => format!("{}|0.0.0.0/0", made["route_tables"]["public"].as_str().unwrap()),
                _ => format!("IGW|{}", made["vpc_id"].as_str().unwrap()),
            };
            stage.simulation.with_account(|account| account.put_in_stack("edge", "Part", kind, &id));
            assert_eq!(stage.refusal(delete("lab")).await, ["Managed"]);
            Cleanup::by(stage, clean_up(json!({}))).await.keeps(made["vpc_id"].as_str().unwrap(), "stack `edge`");
            stage.done(with(delete("lab"), json!({ "allow_managed": true }))).await;
        });
    }
}
