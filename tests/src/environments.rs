//! `env-join` and `env-leave`.

mod losses;
mod unrelated;

use std::time::Duration;

use serde_json::json;
use stepback_model::report::Outcome::*;
use stepback_rehearsal::differences;
use stepback_sandbox::Conditions;
use stepback_sandbox::sample::*;

use crate::stacks::*;
use crate::stage::*;

#[test]
fn only_this_workloads_entries_change_and_a_resource_goes_with_its_last_user() {
    on_shop(ENVIRONMENT_TEMPLATE, &[(EFS, "api-2, db"), ("Aliases", r#"{"web":["example.com"]}"#)], async |stage| {
        let before = stage.simulation.resources();
        let request =
            with(join("api", &[ALB, EFS]), json!({ "aliases": "api.example.com", "outputs": ["LoadBalancerDNSName"] }));
        let planned = ending(stage.run(with(request.clone(), json!({ "plan_only": true }))).await, Planned);
        assert!(planned.plan.unwrap().steps[0].summary.contains("add `LoadBalancer`"));
        assert!(stage.simulation.with_account(|account| account.change_sets.is_empty()));

        let joined = stage.done(with(request.clone(), json!({ "expect_plan": planned.plan_digest }))).await;
        assert_eq!(
            joined.outputs,
            json!({ "LoadBalancerDNSName": stage.stack(SHOP).outputs["LoadBalancerDNSName"].value })
        );
        assert_eq!(stage.listed("Aliases"), r#"{"web":["example.com"],"api":["api.example.com"]}"#);
        assert_eq!(ending(stage.run(request).await, Unchanged).outputs, joined.outputs);
        let balancer = stage.load_balancer();
        stage.done(join("web", &[ALB])).await;
        stage.done(leave("api")).await;
        assert_eq!(
            (stage.listed(ALB), stage.listed(EFS), stage.load_balancer()),
            ("web".into(), "api-2,db".into(), balancer)
        );
        ending(stage.run(leave("api")).await, Unchanged);

        // Joining again says all that it uses now.
        let left = stage.done(join("web", &[])).await;
        assert_eq!(left.deleted[0].property.id, "shop/LoadBalancer");
        assert_eq!(differences(&before, &stage.simulation.resources()), []);
    });
}

#[test]
fn what_the_template_lacks_is_refused_by_name_with_its_version() {
    on_stage(async |stage| {
        assert_eq!(stage.refusal(join("api", &[ALB])).await, ["StackNotFound"]);
        ending(stage.run(leave("api")).await, Unchanged);
        stage.deploy_environment(ENVIRONMENT_TEMPLATE, &[]).await;
        let request = with(
            join("api", &["GPUWorkloads"]),
            json!({ "outputs": ["Queue", "FileSystemId"], "min_version": "v1.10" }),
        );
        let reasons = ending(stage.run(request).await, Refused).reasons;
        let named = ["`GPUWorkloads`", "`v1.10`", "`FileSystemId`", "`Queue`"];
        assert_eq!(reasons.len(), named.len(), "{reasons:#?}");
        for (reason, name) in reasons.iter().zip(named) {
            assert!(reason.message.contains(name) && reason.message.contains("`v1.2.0`"), "{reason:#?}");
        }

        ending(stage.run(join("api", &[])).await, Unchanged);
        let older = edited(&edited(ENVIRONMENT_TEMPLATE, "v1.2.0", "v1.1.9"), "Members:", "Users:");
        stage.deploy_environment(&older, &[]).await;
        let warnings = stage.done(join("api", &[ALB])).await.warnings;
        assert!(warnings[0].contains("downgraded: its template had version `v1.2.0`, and now has `v1.1.9`"));
    });
}

#[test]
fn a_stack_without_a_role_and_an_update_that_would_destroy_are_refused() {
    on_stage(async |stage| {
        stage.begin_deploy("bare", ENVIRONMENT_TEMPLATE, IN_SAMPLE_VPC, None);
        stage.settled("bare").await;
        assert_eq!(stage.refusal(with(join("api", &[ALB]), json!({ "stack": "bare" }))).await, ["NoServiceRole"]);

        // The load balancer's name follows its users, and the cluster makes way for a file system.
        let fragile = edited(ENVIRONMENT_TEMPLATE, "Scheme: internet-facing", "Name: !Ref ALBWorkloads");
        let fragile = edited(
            &fragile,
            "Resources:",
            "  Lacks: !Equals [!Ref EFSWorkloads, '']\nResources:\n  Scratch: { Type: AWS::S3::Bucket, Condition: Lacks }",
        );
        stage.deploy_environment(&fragile, &[(ALB, "web")]).await;
        assert_eq!(stage.refusal(join("api", &[ALB, EFS])).await, ["WouldDestroy", "WouldDestroy"]);
        stage.done(leave("web")).await;
    });
}

#[test]
fn a_change_set_that_needs_more_than_the_quota_leaves_is_refused() {
    on_shop(ENVIRONMENT_TEMPLATE, &[], async |stage| {
        stage
            .simulation
            .with_account(|account| account.quotas.extend([(ADDRESS_QUOTA.into(), 2), (GATEWAY_QUOTA.into(), 0)]));
        assert_eq!(stage.refusal(join("api", &[NAT])).await, ["NatGatewayLimitExceeded", "AddressLimitExceeded"]);
    });
}

#[test]
fn an_update_in_progress_is_waited_out_and_its_entries_are_kept() {
    on_shop(ENVIRONMENT_TEMPLATE, &[], async |stage| {
        stage.begin_deploy(SHOP, ENVIRONMENT_TEMPLATE, &[(NAT, "old")], None);
        stage.done(join("api", &[NAT])).await;
        // Another comes between the plan and the update.
        let run = stage.start(join("web", &[NAT]));
        until_updating(&run).await;
        stage.begin_deploy(SHOP, ENVIRONMENT_TEMPLATE, &[(NAT, "old,api,older")], None);
        ending(result(&run).await, Done);
        assert_eq!(stage.listed(NAT), "old,api,older,web");
    });
}

#[test]
fn the_cause_is_the_first_failed_resource_through_nested_stacks() {
    on_stage(async |stage| {
        let url = "https://templates.s3.amazonaws.com/egress.yaml";
        stage.put_template(url, "Resources:\n  Spare: { Type: AWS::EC2::EIP }\n  Log: { Type: AWS::Logs::LogGroup }");
        let nested = format!(
            "Resources:\n  Egress: {{ Type: AWS::CloudFormation::Stack, Condition: HasFileSystem, Properties: {{ TemplateURL: '{url}' }} }}"
        );
        stage.deploy_environment(&edited(ENVIRONMENT_TEMPLATE, "Resources:", &nested), &[]).await;
        let run = stage.start(join("api", &[EFS]));
        while !stage.stack(SHOP).status.is_in_progress() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        stage.simulation.with_account(|account| account.quotas.insert(ADDRESS_QUOTA.into(), 2));
        let error = ending(result(&run).await, RolledBack).cause.unwrap().error;
        assert!(error.code == "AddressLimitExceeded" && error.message.contains("`shop/Egress/Spare`"), "{error:?}");
        assert_eq!(stage.listed(EFS), "");
    });
}

#[test]
fn a_list_that_cloudformation_does_not_store_is_warned_of_and_still_protects_its_resource() {
    on_stage(async |stage| {
        let (template, _) = ENVIRONMENT_TEMPLATE.split_once("  # CloudFormation stores").unwrap();
        stage.deploy_environment(template, &[(ALB, "web")]).await;
        assert!(stage.done(join("api", &[ALB])).await.warnings[0].contains("has not stored"));
        assert_eq!(stage.refusal(leave("web")).await, ["StillClaimed"]);
    });
}

#[test]
fn a_join_is_undone_without_taking_what_others_use() {
    on_shop(ENVIRONMENT_TEMPLATE, &[], async |stage| {
        let (first, second) = (stage.done(join("web", &[ALB])).await, stage.done(join("api", &[ALB])).await);
        let balancer = stage.load_balancer();
        ending(stage.amend("undo", &first).await, Done);
        assert_eq!((stage.listed(ALB), &stage.load_balancer()), ("api".into(), &balancer));
        assert_eq!(ending(stage.amend("undo", &second).await, Refused).reasons[0].code, "NoWayBack");
        stage.done(leave("api")).await;
        assert_eq!(stage.load_balancer(), None);
    });
}

#[test]
fn egress_waits_for_the_update_that_is_making_a_gateway_and_warns_when_it_shares_that_one() {
    for is_kept in [false, true] {
        on_shop(ENVIRONMENT_TEMPLATE, &[], async |stage| {
            let joining = stage.start(with(join("jobs", &[NAT]), json!({ "id": "jobs" })));
            while stage.simulation.resources().nat_gateways.is_empty() {
                pause(1).await;
            }
            let of_stack = stage.simulation.resources().nat_gateways.keys().next().unwrap().clone();
            pause(40).await;
            let enabling = stage.start(enable(&[APP_A]));
            if !is_kept {
                pause(5).await;
                stage.start_on("env-join", json!({ "stop": "jobs" }));
            }
            let joined = ending(result(&joining).await, if is_kept { Done } else { RolledBack });
            let egress = ending(result(&enabling).await, Done);
            assert!(joined.ended_at < egress.ended_at);
            let exit = stage.simulation.resources().route_tables[APP_A_TABLE].routes["0.0.0.0/0"].clone();
            assert_eq!(exit == of_stack, is_kept);
            let warns = egress.warnings.iter().any(|text| text.contains("managed by CloudFormation stack `shop`"));
            assert_eq!(warns, is_kept, "{egress:#?}");
        });
    }
}

/// `STEPBACK_SEEDS=1000` is the full search.
#[test]
fn ten_workloads_that_join_and_leave_at_once_lose_no_entry() {
    for seed in seeds(4) {
        on_stage_with(sample_account(), Conditions { seed, ..lagging(seed % 20) }, async |stage| {
            stage.deploy_environment(ENVIRONMENT_TEMPLATE, &[(ALB, "w0,w2,stays,w4,w6,w8")]).await;
            let balancer = stage.load_balancer();
            let mut random = fastrand::Rng::with_seed(seed);
            let mut numbers: Vec<u32> = (0..10).collect();
            random.shuffle(&mut numbers);
            let mut runs = Vec::new();
            for number in numbers {
                let workload = format!("w{number}");
                runs.push(stage.start(if number % 2 == 0 { leave(&workload) } else { join(&workload, &[ALB]) }));
                tokio::time::sleep(Duration::from_millis(random.u64(..3) * random.u64(..500))).await;
            }
            for run in runs {
                ending(result(&run).await, Done);
            }
            let mut listed: Vec<String> = stage.listed(ALB).split(',').map(str::to_owned).collect();
            listed.sort();
            assert_eq!(
                (listed.join(","), stage.load_balancer()),
                ("stays,w1,w3,w5,w7,w9".into(), balancer),
                "seed {seed}"
            );
        });
    }
}
