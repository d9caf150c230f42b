//! The example stacks, and how they get into a simulated account.
//!
//! The templates are copies of those in `examples/stacks`, since a package holds only its own folder.

use std::time::Duration;

use jiff::Timestamp;

use crate::{Account, Caller, Conditions, Sandbox, sample};

pub const ENVIRONMENT_TEMPLATE: &str = include_str!("environment.yaml");
pub const SERVICE_TEMPLATE: &str = include_str!("service.yaml");
pub const ENVIRONMENT: &str = "shop-production";

/// Longer than the environment takes to come up.
const HEAD_START: Duration = Duration::from_secs(3600);

/// The sample account, with the environment and one workload behind its load balancer.
pub fn account(now: Timestamp) -> Result<Account, String> {
    let now = Timestamp::from_second(now.as_second()).unwrap_or(now);
    let ago =
        |age: Duration| now.checked_sub(age).map_err(|error| format!("The sample account cannot be made: {error}"));
    let start = ago(HEAD_START)?;
    let mut account = sample::account(now);
    account.clock = start;
    let mut sandbox = Sandbox::new(account, Conditions::default());
    let parameters = [
        ("Vpc", sample::VPC),
        ("PublicSubnetA", sample::PUBLIC_A),
        ("PublicSubnetB", sample::PUBLIC_B),
        ("ALBWorkloads", "web"),
    ];
    deploy(&mut sandbox, start, ENVIRONMENT, ENVIRONMENT_TEMPLATE, &parameters)?;
    // The sample's jobs are due at `now`, and are left to whoever goes on from there.
    let mut account = sandbox.account(ago(Duration::from_secs(1))?).clone();
    account.clock = now;
    Ok(account)
}

/// Begins to create or update a stack. The parameters that are not given keep their values.
pub fn deploy(
    sandbox: &mut Sandbox,
    now: Timestamp,
    name: &str,
    template: &str,
    given: &[(&str, &str)],
) -> Result<(), String> {
    let account = sandbox.account(now);
    let role = format!("arn:aws:iam::{}:role/shop-deploy", account.id);
    let previous = account.resources.stack(name).map(|(_, stack)| stack.settings.parameters.clone());
    let action = if previous.is_some() { "UpdateStack" } else { "CreateStack" };
    let mut parameters = previous.unwrap_or_default();
    parameters.extend(given.iter().map(|(key, value)| (key.to_string(), value.to_string())));

    let members: Vec<(String, &str)> = (parameters.iter().zip(1..))
        .flat_map(|((key, value), number)| {
            [("Key", key), ("Value", value)]
                .map(|(part, text)| (format!("Parameters.member.{number}.Parameter{part}"), text.as_str()))
        })
        .collect();
    let mut params = vec![("StackName", name), ("TemplateBody", template), ("RoleARN", &role)];
    params.extend(members.iter().map(|(name, value)| (name.as_str(), *value)));
    sandbox.call(now, &Caller { role: "pipeline".into(), ..Caller::default() }, "cloudformation", action, &params)?;
    Ok(())
}
