//! An Update that would cause a loss fails. A Delete or a rollback keeps its entry instead.

use super::*;

const WITH_FILES: &[(&str, &str)] = &[("Uses", "ALBWorkloads,EFSWorkloads")];

fn with_files(play: impl AsyncFnOnce(&Stage)) {
    with_template(&data_template(), &[], play);
}

fn accepting() -> String {
    edited(SERVICE_TEMPLATE, "MinVersion:", "Accept: ['data:shop/FileSystem']\n      MinVersion:")
}

fn has_files(stage: &Stage) -> bool {
    !stage.simulation.resources().data_stores().is_empty()
}

#[test]
fn an_update_drops_the_file_system_only_with_accept() {
    with_files(async |stage| {
        stage.deploy(SERVICE, SERVICE_TEMPLATE, &[AS_API, WITH_FILES].concat()).await;
        deploy(stage, SERVICE_TEMPLATE, &[("Uses", ALB)], "UPDATE_ROLLBACK_COMPLETE").await;
        assert!(has_files(stage));
        assert_reason(stage, 0, &["`Accept: [data:shop/FileSystem]`"]);
        deploy(stage, &accepting(), &[("Uses", ALB)], "UPDATE_COMPLETE").await;
        assert!(!has_files(stage));
    });
}

#[test]
fn a_delete_keeps_only_the_entry_that_holds_data_unless_the_loss_is_accepted() {
    for is_accepted in [false, true] {
        with_files(async |stage| {
            let template = if is_accepted { accepting() } else { SERVICE_TEMPLATE.to_owned() };
            stage.deploy(SERVICE, &template, &[AS_API, WITH_FILES].concat()).await;
            stage.delete_stack(SERVICE).await;
            assert_eq!((stage.load_balancer(), has_files(stage)), (None, !is_accepted));
            assert!(stage.simulation.with_account(|account| account.change_sets.len() <= 1));
            if !is_accepted {
                assert!(reasons(stage)[0].starts_with("`api` in `EFSWorkloads` stays"), "{:?}", reasons(stage));
                stage.done(with(leave("api"), json!({ "accept": ["data:shop/FileSystem"] }))).await;
            }
            assert_eq!(stage.listed(EFS), "");
        });
    }
}

#[test]
fn a_rollback_keeps_the_entry_and_succeeds() {
    with_files(async |stage| {
        stage.deploy(SERVICE, SERVICE_TEMPLATE, AS_API).await;
        deploy(stage, &failing_later(SERVICE_TEMPLATE), WITH_FILES, "UPDATE_ROLLBACK_COMPLETE").await;
        assert!(has_files(stage));
        assert_reason(stage, 0, &["`EFSWorkloads` stays"]);
        assert_eq!((stage.listed(ALB), stage.listed(EFS)), ("api".into(), "api".into()));
    });
}

#[test]
fn a_delete_leaves_a_gateway_that_others_route_through() {
    with_environment(&[], async |stage| {
        stage.deploy(SERVICE, SERVICE_TEMPLATE, &[AS_API, WITH_NAT].concat()).await;
        stage.done(enable(&[APP_A])).await;
        stage.delete_stack(SERVICE).await;
        assert_eq!((stage.listed(ALB), stage.listed(NAT)), ("".into(), "api".into()));
    });
}

#[test]
fn a_delete_succeeds_when_the_list_is_claimed_by_a_workload_that_it_does_not_name() {
    with_environment(&[], async |stage| {
        let (template, _) = ENVIRONMENT_TEMPLATE.split_once("  # CloudFormation stores").unwrap();
        stage.deploy_environment(template, &[]).await;
        stage.deploy(SERVICE, SERVICE_TEMPLATE, AS_API).await;
        stage.done(join("web", &[ALB])).await;
        stage.delete_stack(SERVICE).await;
        assert!(stage.load_balancer().is_some());
    });
}
