//! Two stories of a shared environment, told through CloudFormation and the real custom resource.

use serde_json::{Value, json};
use stepback_client::Result;
use stepback_sandbox::resources::stacks::StackStatus::*;
use stepback_sandbox::sample;
use stepback_sandbox::shop::{ENVIRONMENT, ENVIRONMENT_TEMPLATE, SERVICE_TEMPLATE};

use super::deployments::{Deployer, Deployment};
use super::plot::bug;
use crate::options::Options;
use crate::terminal;

pub const NAMES: [&str; 2] = [QUOTA, OUTPUT];
const QUOTA: &str = "shared-quota";
const OUTPUT: &str = "shared-output";

const SERVICE: &str = "shop-api";
const AS_API: &[(&str, &str)] = &[("EnvironmentStack", ENVIRONMENT), ("Workload", "api")];
const ZONE_OUTPUT: &str = "InternalWorkloadsHostedZone";

pub async fn tell(options: &Options, name: &str) -> Result<Value> {
    let deployer = Deployer::new(options)?;
    let service =
        SERVICE_TEMPLATE.replace("!ImportValue stepback-", &format!("!ImportValue {}-", options.settings.prefix));
    let (before, deployments) =
        if name == QUOTA { quota(&deployer, &service).await? } else { output(&deployer, &service).await? };
    let after = deployer.picture("After");
    Ok(json!({ "name": name, "deployments": deployments, "before": before, "after": after }))
}

fn check(story: &str, holds: bool, what: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(bug(format!("The story `{story}` should end with {what}"))) }
}

fn say(line: impl AsRef<str>) {
    terminal::note([line.as_ref()]);
}

async fn quota(deployer: &Deployer, service: &str) -> Result<(Value, Vec<Deployment>)> {
    // With the service as its only user, one wrong Delete would take the load balancer down.
    deployer.prepare(ENVIRONMENT, ENVIRONMENT_TEMPLATE, &[("ALBWorkloads", "")]).await?;
    deployer.prepare(SERVICE, service, AS_API).await?;
    let balancer = deployer.physical_id(ENVIRONMENT, "LoadBalancer");
    let leave_room = |room: u32| {
        deployer.simulation.with_account(|account| {
            let used = u32::try_from(account.resources.addresses.len()).unwrap_or(0);
            account.quotas.insert(sample::ADDRESS_QUOTA.into(), used + room);
        });
    };
    leave_room(0);
    say(format!("=== {QUOTA}: A live service also asks for NAT, and the account is at its address quota."));
    let before = deployer.picture("Before");

    let mut deployments = Vec::new();
    for is_seen_by_preflight in [true, false] {
        if is_seen_by_preflight {
            say(format!("`{SERVICE}` is deployed with `NATWorkloads` added to its `Uses`."));
        } else {
            leave_room(1);
            say("");
            say("The quota is raised by one, and the same deployment runs again.");
        }
        let with_nat = [("Uses", "ALBWorkloads,NATWorkloads")];
        let deployment = deployer.deploy(SERVICE, service, &with_nat, !is_seen_by_preflight).await?;
        check(QUOTA, deployment.status == UpdateRollbackComplete, "the service rolled back")?;
        let outcome = if is_seen_by_preflight { "`refused`" } else { "`rolled-back`" };
        check(QUOTA, deployment.mentions(&[outcome, sample::ADDRESS_QUOTA]), "a message that names the quota")?;
        let kept = deployer.physical_id(ENVIRONMENT, "LoadBalancer");
        check(QUOTA, kept.is_some() && kept == balancer, "the load balancer that it began with")?;
        say(format!("The load balancer is still `{}`.", kept.unwrap_or_default()));
        deployments.push(deployment);
    }
    Ok((before, deployments))
}

async fn output(deployer: &Deployer, service: &str) -> Result<(Value, Vec<Deployment>)> {
    let old_template = ENVIRONMENT_TEMPLATE.replace(ZONE_OUTPUT, "InternalZoneId").replace("v1.2.0", "v1.1.0");
    let needing_zone = service.replace("[LoadBalancerDNSName]", &format!("[LoadBalancerDNSName, {ZONE_OUTPUT}]"))
        + &format!("  Zone:\n    Value: !GetAtt Environment.{ZONE_OUTPUT}\n");
    deployer.prepare(ENVIRONMENT, ENVIRONMENT_TEMPLATE, &[("InternalALBWorkloads", "admin")]).await?;
    deployer.prepare(SERVICE, service, AS_API).await?;
    deployer.prepare(ENVIRONMENT, &old_template, &[]).await?;
    say(format!("=== {OUTPUT}: A service needs a new output, and an older tool has downgraded the environment."));
    let before = deployer.picture("Before");

    say(format!("`{SERVICE}` is deployed with `{ZONE_OUTPUT}` added to its `Outputs`."));
    let refused = deployer.deploy(SERVICE, &needing_zone, &[], false).await?;
    check(OUTPUT, refused.status == UpdateRollbackComplete, "the first deployment rolled back")?;
    check(OUTPUT, refused.mentions(&[ZONE_OUTPUT, "v1.2.0", "v1.1.0"]), "the output and both versions named")?;

    say("");
    say(format!("`{ENVIRONMENT}` is upgraded to v1.2.0, and the same deployment runs again."));
    deployer.prepare(ENVIRONMENT, ENVIRONMENT_TEMPLATE, &[]).await?;
    let upgraded = deployer.deploy(SERVICE, &needing_zone, &[], false).await?;
    let zone = upgraded.outputs.get("Zone").cloned();
    let is_right = zone.is_some() && zone == deployer.physical_id(ENVIRONMENT, "InternalZone");
    check(OUTPUT, upgraded.status == UpdateComplete && is_right, "the service knowing the environment's zone")?;
    say(format!("The service has its output: `{}`.", zone.unwrap_or_default()));
    Ok((before, vec![refused, upgraded]))
}
