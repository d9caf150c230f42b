//! `Custom::StepbackEnvironment`, driven by the sandbox's CloudFormation.

mod losses;

use std::time::Duration;

use serde_json::{Value, json};
use stepback_engine::Thrown;
use stepback_model::report::Outcome::*;
use stepback_sandbox::sample::*;

use crate::stacks::*;
use crate::stage::*;

const SERVICE: &str = "shop-api";
const AS_API: &[(&str, &str)] = &[("EnvironmentStack", SHOP), ("Workload", "api")];
const WITH_NAT: &[(&str, &str)] = &[("Uses", "ALBWorkloads,NATWorkloads")];

fn with_environment(lists: &[(&str, &str)], play: impl AsyncFnOnce(&Stage)) {
    with_template(ENVIRONMENT_TEMPLATE, lists, play);
}

/// Afterwards every request must have had one answer, in time, with a steady id, and no URL may have leaked.
fn with_template(template: &str, lists: &[(&str, &str)], play: impl AsyncFnOnce(&Stage)) {
    on_stage(async |stage| {
        stage.runner.sends_status_events.set(true);
        stage.deploy_environment(template, lists).await;
        play(stage).await;
        stage.runner.idle().await;
        let account = stage.simulation.with_account(|account| account.clone());
        let token = stage.runner.service_token().unwrap();
        for request in account.custom_requests.iter().filter(|request| request.event["ServiceToken"] == token) {
            let [(at, body)] = &request.answers[..] else { panic!("{request:#?}") };
            let timeout: i64 = request.event["ResourceProperties"]["ServiceTimeout"].as_str().unwrap().parse().unwrap();
            assert!(at.as_second() < request.sent_at.as_second() + timeout && body.len() <= 4096, "{request:#?}");
            let id = &serde_json::from_str::<Value>(body).unwrap()["PhysicalResourceId"];
            assert!(request.event.get("PhysicalResourceId").is_none_or(|given| given == id), "{request:#?}");
        }
        let histories = stage.runner.runs().iter().map(|run| format!("{:?}", run.history())).collect::<String>();
        assert!(
            !format!("{histories}{:?}{:?}", account.events, account.items("stepback-ledger")).contains("Signature=")
        );
    });
}

fn reasons(stage: &Stage) -> Vec<String> {
    let reason = |body: &str| Some(serde_json::from_str::<Value>(body).unwrap()["Reason"].as_str()?.to_owned());
    let requests = stage.simulation.with_account(|account| account.custom_requests.clone());
    requests.iter().flat_map(|request| &request.answers).filter_map(|(_, body)| reason(body)).collect()
}

/// Checks that the answers' reason at `index` has all these words.
#[track_caller]
fn assert_reason(stage: &Stage, index: usize, words: &[&str]) {
    let reasons = reasons(stage);
    assert!(words.iter().all(|word| reasons[index].contains(word)), "{reasons:?}");
}

/// Deploys the service, and checks the status in which its stack ends.
async fn deploy(stage: &Stage, template: &str, parameters: &[(&str, &str)], status: &str) {
    assert_eq!(stage.deploy(SERVICE, template, parameters).await, status, "{:?}", reasons(stage));
}

async fn until(stage: &Stage, is_so: impl Fn() -> bool) {
    while !is_so() {
        stage.runner.deliver_requests();
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// The template with a resource after the custom one that cannot be made.
fn failing_later(template: &str) -> String {
    edited(
        template,
        "\nOutputs:",
        "  Doomed:\n    Type: AWS::SQS::Queue\n    Properties: { QueueName: !GetAtt Environment.Nothing }\nOutputs:",
    )
}

#[test]
fn a_service_joins_gets_its_outputs_and_leaves() {
    with_environment(&[], async |stage| {
        deploy(stage, SERVICE_TEMPLATE, AS_API, "CREATE_COMPLETE").await;
        assert_eq!(
            stage.stack(SERVICE).outputs["Address"].value,
            stage.stack(SHOP).outputs["LoadBalancerDNSName"].value
        );
        assert_eq!(stage.refusal(leave("api")).await, ["Claimed"]);
        deploy(stage, SERVICE_TEMPLATE, WITH_NAT, "UPDATE_COMPLETE").await;
        deploy(stage, SERVICE_TEMPLATE, &[("Uses", ALB), ("Workload", "api2")], "UPDATE_COMPLETE").await;
        assert_eq!((stage.listed(ALB), stage.listed(NAT)), ("api2".into(), "".into()));
        stage.delete_stack(SERVICE).await;
        assert_eq!((stage.listed(ALB), stage.load_balancer()), ("".into(), None));
    });
}

#[test]
fn neither_an_undo_nor_an_update_that_still_reads_it_takes_the_load_balancer() {
    with_environment(&[], async |stage| {
        stage.deploy(SERVICE, SERVICE_TEMPLATE, AS_API).await;
        let balancer = stage.load_balancer();
        let joined = stepback_rehearsal::ledger_of(&stage.simulation).headers().await.unwrap().remove(0);
        assert!(joined.origin.started_by.unwrap().starts_with(&format!("stack:{SERVICE}/")));
        let undo = result(&stage.start_on("env-join", json!({ "undo": joined.id }))).await;
        assert_eq!(ending(undo, Refused).reasons[0].code, "Claimed");
        deploy(stage, SERVICE_TEMPLATE, &[("Uses", "InternalALBWorkloads")], "UPDATE_ROLLBACK_COMPLETE").await;
        assert_reason(stage, 0, &["would lose its output `LoadBalancerDNSName`"]);
        assert_eq!(stage.load_balancer(), balancer);
    });
}

#[test]
fn a_full_address_quota_is_named_and_leaves_the_load_balancer_standing() {
    for is_seen_by_preflight in [true, false] {
        with_environment(&[], async |stage| {
            stage.deploy(SERVICE, SERVICE_TEMPLATE, AS_API).await;
            let balancer = stage.load_balancer();
            stage.simulation.with_account(|account| {
                account.quotas.insert(ADDRESS_QUOTA.into(), if is_seen_by_preflight { 2 } else { 3 })
            });
            stage.begin_deploy(SERVICE, SERVICE_TEMPLATE, WITH_NAT, None);
            if !is_seen_by_preflight {
                until(stage, || stage.runner.runs().iter().skip(2).any(|run| is_updating(run))).await;
                let now = stage.simulation.now();
                stage.simulation.sandbox().call(now, &Default::default(), "ec2", "AllocateAddress", &[]).unwrap();
            }
            assert_eq!(stage.settled(SERVICE).await, "UPDATE_ROLLBACK_COMPLETE");
            assert_eq!((stage.listed(ALB), stage.load_balancer()), ("api".into(), balancer));
            let [reason] = &reasons(stage)[..] else { panic!("{:?}", reasons(stage)) };
            assert_reason(stage, 0, &["quota", "Elastic IPs", "AddressLimitExceeded", "L-0263D0A3"]);
            assert_eq!(reason.contains("ended `refused`"), is_seen_by_preflight, "{reason}");
        });
    }
}

#[test]
fn a_new_output_is_fetched_or_named_with_the_versions() {
    let needing_zone =
        edited(SERVICE_TEMPLATE, "[LoadBalancerDNSName]", "[LoadBalancerDNSName, InternalWorkloadsHostedZone]")
            + "  Zone:\n    Value: !GetAtt Environment.InternalWorkloadsHostedZone\n";
    let old = edited(&edited(ENVIRONMENT_TEMPLATE, "InternalWorkloadsHostedZone", "Unrelated"), "v1.2.0", "v1.1.0");
    with_environment(&[("InternalALBWorkloads", "admin")], async |stage| {
        stage.deploy(SERVICE, SERVICE_TEMPLATE, AS_API).await;
        stage.deploy_environment(&old, &[]).await;
        deploy(stage, &needing_zone, &[], "UPDATE_ROLLBACK_COMPLETE").await;
        assert_reason(stage, 0, &["`InternalWorkloadsHostedZone`", "`v1.2.0`", "`v1.1.0`"]);
        stage.deploy_environment(ENVIRONMENT_TEMPLATE, &[]).await;
        deploy(stage, &needing_zone, &[], "UPDATE_COMPLETE").await;
        assert_eq!(stage.stack(SERVICE).outputs["Zone"].value, stage.stack(SHOP).resources["InternalZone"].physical_id);

        let requests = || stage.simulation.with_account(|account| account.custom_requests.len());
        let before = requests();
        stage.deploy(SERVICE, &edited(&needing_zone, "MinVersion:", "Revision: 2\n      MinVersion:"), &[]).await;
        assert_eq!(requests(), before + 1);
    });
}

#[test]
fn no_rollback_removes_an_entry_that_was_there_before_but_a_real_delete_does() {
    with_environment(&[(ALB, "api")], async |stage| {
        let balancer = stage.load_balancer();
        let bad = [
            edited(SERVICE_TEMPLATE, "Uses: !Ref Uses", "Use: [ALBWorkloads]"),
            edited(SERVICE_TEMPLATE, "!Ref EnvironmentStack", "{ not: a name }"),
            edited(SERVICE_TEMPLATE, "v1.0.0", "v9"),
            failing_later(SERVICE_TEMPLATE),
        ];
        for template in bad {
            deploy(stage, &template, &[AS_API, WITH_NAT].concat(), "ROLLBACK_COMPLETE").await;
            stage.delete_stack(SERVICE).await;
            assert_eq!(
                (stage.listed(ALB), stage.listed(NAT), &stage.load_balancer()),
                ("api".into(), "".into(), &balancer)
            );
        }
        assert_reason(stage, 0, &["Did you mean `Uses`?"]);
        assert_reason(stage, 1, &["`Stack`"]);
        stage.deploy(SERVICE, SERVICE_TEMPLATE, AS_API).await;
        stage.delete_stack(SERVICE).await;
        assert_eq!(stage.load_balancer(), None);
    });
}

#[test]
fn a_renamed_resource_an_unknown_id_and_a_duplicate_remove_nothing() {
    with_environment(&[], async |stage| {
        stage.deploy(SERVICE, SERVICE_TEMPLATE, AS_API).await;
        let balancer = stage.load_balancer();
        let renamed =
            edited(&edited(SERVICE_TEMPLATE, "  Environment:", "  Shared:"), "GetAtt Environment", "GetAtt Shared");
        stage.begin_deploy(SERVICE, &renamed, &[], None);
        while stage.stack(SERVICE).status.is_in_progress() {
            let requests = stage.simulation.sandbox().take_invocations(stage.simulation.now());
            for request in requests {
                (0..2).for_each(|_| stage.runner.deliver(request.event.clone()));
            }
            pause(1).await;
        }
        let old = stage.simulation.with_account(|account| account.custom_requests.clone());
        assert_eq!(
            old.iter().map(|request| request.event["RequestType"].clone()).collect::<Value>(),
            json!(["Create", "Create", "Delete"])
        );
        old.iter().for_each(|request| stage.runner.deliver(request.event.clone()));

        let stray = with(
            old[2].event.clone(),
            json!({ "RequestId": "stray", "LogicalResourceId": "Shared", "PhysicalResourceId": "unknown" }),
        );
        stage.simulation.with_account(|account| {
            let url = stray["ResponseURL"].as_str().unwrap().replace("Signature=", "Signature=stray");
            let request = stepback_sandbox::resources::stacks::CustomRequest {
                event: with(stray, json!({ "ResponseURL": url })),
                sent_at: account.clock,
                is_taken: false,
                answers: Vec::new(),
            };
            account.custom_requests.push(request);
        });
        stage.runner.deliver_requests();
        pause(300).await;
        assert_eq!((stage.listed(ALB), stage.load_balancer(), reasons(stage).len()), ("api".into(), balancer, 0));
    });
}

#[test]
fn the_environment_cannot_be_swapped_under_one_physical_id() {
    // The second has no claim by which to tell where its rollback leads.
    let using_nothing = edited(SERVICE_TEMPLATE, "Uses: !Ref Uses", "Uses: []");
    for (template, listed) in [(SERVICE_TEMPLATE, "web,api"), (&using_nothing, "web")] {
        with_environment(&[(ALB, "web")], async |stage| {
            stage.deploy("other", ENVIRONMENT_TEMPLATE, IN_SAMPLE_VPC).await;
            deploy(stage, template, AS_API, "CREATE_COMPLETE").await;
            let moved = stage.deploy(SERVICE, template, &[("EnvironmentStack", "other")]).await;
            assert_eq!(moved, "UPDATE_ROLLBACK_COMPLETE");
            assert!(matches!(&reasons(stage)[..], [only] if only.contains("`Stack` cannot be changed")));
            assert_eq!((stage.listed(ALB), &*stage.stack("other").settings.parameters[ALB]), (listed.into(), ""));
        });
    }
}

#[test]
fn it_answers_in_time_and_begins_no_update_afterwards() {
    // The first runs out while its update is in flight, the second while it waits for the lock.
    for is_locked_out in [false, true] {
        with_environment(&[(ALB, "web")], async |stage| {
            let holder = is_locked_out.then(|| stage.start(join("batch", &[NAT])));
            stage.begin_deploy(SERVICE, &edited(SERVICE_TEMPLATE, "1800", "80"), &[AS_API, WITH_NAT].concat(), None);
            stage.settled(SERVICE).await;
            if let Some(holder) = holder {
                ending(result(&holder).await, Done);
            }
            assert!(!reasons(stage).is_empty());
            assert_eq!(
                (stage.listed(ALB), stage.listed(NAT)),
                ("web".into(), if is_locked_out { "batch" } else { "" }.into())
            );
        });
    }
}

#[test]
fn it_answers_once_whichever_execution_is_stopped_at_whichever_state() {
    for machine in ["env-resource", "env-join"] {
        for stopped_at in 0.. {
            let mut was_stopped = false;
            with_environment(&[(ALB, "web")], async |stage| {
                stage.begin_deploy(SERVICE, SERVICE_TEMPLATE, AS_API, None);
                let find =
                    || stage.runner.runs().into_iter().find(|run| run.start.state_machine_arn.ends_with(machine));
                until(stage, || find().is_some()).await;
                let run = find().unwrap();
                let entered = || run.history().iter().filter(|event| event.kind.ends_with("StateEntered")).count();
                until(stage, || entered() > stopped_at || run.result().is_some()).await;
                run.stop(Thrown::default()).await;
                was_stopped = run.status() == "ABORTED";
                let expected = if stage.settled(SERVICE).await == "CREATE_COMPLETE" { "web,api" } else { "web" };
                assert_eq!(stage.listed(ALB), expected, "{machine} at {stopped_at}");
            });
            if !was_stopped {
                assert!(stopped_at > 5);
                break;
            }
        }
    }
}

#[test]
fn it_answers_when_it_cannot_begin_or_the_upload_fails() {
    for (fault, status) in [
        ("states:StartExecution:deny@1-3", "ROLLBACK_COMPLETE"),
        ("states:StartExecution:lose-reply@1", "CREATE_COMPLETE"),
        ("dynamodb:*:error@1-4", "ROLLBACK_COMPLETE"),
        ("s3:PutObject:error@1-2", "CREATE_COMPLETE"),
    ] {
        with_environment(&[(ALB, "web")], async |stage| {
            stage.set_faults(&[fault]);
            assert_eq!(stage.deploy(SERVICE, SERVICE_TEMPLATE, AS_API).await, status, "{fault}");
            assert_eq!(stage.listed(ALB).contains("api"), status == "CREATE_COMPLETE");
        });
    }
}

#[test]
fn an_answer_that_is_too_long_fails_by_name_and_a_long_reason_is_cut() {
    with_environment(&[], async |stage| {
        let with_certificate = format!("{ENVIRONMENT_TEMPLATE}  Certificate:\n    Value: {}\n", "x".repeat(4000));
        stage.deploy_environment(&with_certificate, &[]).await;
        let lacking: Vec<String> = (0..30).map(|number| format!("Missing{number}{}", "Y".repeat(200))).collect();
        for outputs in ["Certificate".to_owned(), lacking.join(", ")] {
            let template =
                edited(SERVICE_TEMPLATE, "[LoadBalancerDNSName]", &format!("[LoadBalancerDNSName, {outputs}]"));
            deploy(stage, &template, AS_API, "ROLLBACK_COMPLETE").await;
            stage.delete_stack(SERVICE).await;
        }
        assert_reason(stage, 0, &["`Certificate`"]);
        assert!(reasons(stage)[1].ends_with('…'), "{:?}", reasons(stage));
        assert_eq!(stage.listed(ALB), "");
    });
}

/// Plays Copilot's controller, whose Delete takes the workload off every list.
async fn settle_with_old_controller(stage: &Stage) -> String {
    while stage.simulation.resources().stacks.values().any(|stack| stack.status.is_in_progress()) {
        for request in stage.runner.deliver_requests() {
            if request.event["RequestType"] == "Delete" {
                stage.begin_deploy(SHOP, ENVIRONMENT_TEMPLATE, &[(ALB, "")], None);
            }
            stage.provide(&request, "envcontroller", json!({}));
        }
        pause(1).await;
    }
    stage.settled(SERVICE).await
}

#[test]
fn a_copilot_service_moves_over_without_an_outage_only_if_its_old_controller_is_retained_first() {
    let parameters = SERVICE_TEMPLATE.split_once("Resources:").unwrap().0;
    let old = |policy: &str| {
        let token = "arn:aws:lambda:us-east-1:123456789012:function:EnvController";
        format!(
            "{parameters}Resources:\n  EnvControllerAction:\n    Type: Custom::EnvControllerFunction\n{policy}    Properties: {{ ServiceToken: '{token}' }}\n"
        )
    };
    for is_retained in [true, false] {
        with_environment(&[(ALB, "api")], async |stage| {
            let balancer = stage.load_balancer();
            let deploy = async |template: &str| {
                stage.begin_deploy(SERVICE, template, AS_API, None);
                settle_with_old_controller(stage).await
            };
            assert_eq!(deploy(&old("")).await, "CREATE_COMPLETE");
            if is_retained {
                assert_eq!(deploy(&old("    DeletionPolicy: Retain\n")).await, "UPDATE_COMPLETE");
                assert_eq!(deploy(&failing_later(SERVICE_TEMPLATE)).await, "UPDATE_ROLLBACK_COMPLETE");
            }
            assert_eq!(deploy(SERVICE_TEMPLATE).await, "UPDATE_COMPLETE");
            assert_eq!(stage.load_balancer(), balancer.filter(|_| is_retained));
        });
    }
}
