//! The templates that Copilot generates.

mod change_sets;

use super::{follow_the_guide, join_and_leave};

fn read(path: &str) -> String {
    std::fs::read_to_string(crate::recorded::folder().join(path)).unwrap()
}

#[test]
#[ignore = "needs the recordings"]
fn workloads_join_and_leave_each_environment() {
    for name in ["basic-manifest", "custom-security-group", "default-access-log-config", "defaultvpc-flowlogs"] {
        // One of them has `!Ref` where it means `!Sub`. That names no resource, so the sandbox rejects it.
        let template = read(&format!("copilot/environments/template-with-{name}.yml"));
        join_and_leave(&template.replace("!Ref 'arn:", "!Sub 'arn:"));
    }
}

fn moved(service: &str, lists: &[(&str, &str)]) -> Vec<String> {
    let environment = read("copilot/environments/template-with-basic-manifest.yml");
    follow_the_guide(&environment, &read(&format!("copilot/workloads/{service}.yml")), lists)
}

#[test]
#[ignore = "needs the recordings"]
fn a_web_service_with_an_alias_moves_over() {
    assert!(moved("svc-prod.stack", &[("ALBWorkloads", "fe"), ("Aliases", r#"{"fe":["example.com"]}"#)]).is_empty());
}

#[test]
#[ignore = "needs the recordings"]
fn a_service_that_is_in_no_list_moves_over() {
    assert!(moved("svc-nlb-prod.stack", &[]).is_empty());
}

#[test]
#[ignore = "needs the recordings"]
fn a_backend_service_moves_over() {
    assert!(moved("https-path-alias-template", &[("InternalALBWorkloads", "fe")]).is_empty());
}

#[test]
#[ignore = "needs the recordings"]
fn a_job_moves_over_and_its_file_system_outlives_it() {
    assert_eq!(moved("job-test.stack", &[("EFSWorkloads", "fe")]), ["EFSWorkloads"]);
}
