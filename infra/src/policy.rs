//! Each function's IAM policy: its own actions, narrowed by resource and tag where AWS allows.

use serde_json::{Value, json};
use stepback_action::Spec;
use stepback_model::batch::CANARY_PREFIX;
use stepback_model::place::Place;
use stepback_model::tags;
use stepback_statemachines::StateMachine;

use crate::cfn::{allow, document, only_if, reference};

/// Actions that would lend an operator somebody else's powers. They reach only what the installer lists.
pub struct GrantList {
    pub parameter: &'static str,
    pub what: &'static str,
    actions: &'static [&'static str],
}

pub const GRANT_LISTS: [GrantList; 3] = [
    GrantList { parameter: "PassableRoles", what: "the roles that a change may pass", actions: &["iam:PassRole"] },
    GrantList {
        parameter: "UpdatableStacks",
        what: "the stacks that a change may update",
        actions: &[
            "cloudformation:UpdateStack",
            "cloudformation:CreateChangeSet",
            "cloudformation:ExecuteChangeSet",
            "cloudformation:DeleteChangeSet",
        ],
    },
    GrantList {
        parameter: "RunnableJobDefinitions",
        what: "the job definitions that a change may run",
        actions: &["batch:SubmitJob"],
    },
];

/// What an action is allowed on.
#[derive(Clone, PartialEq)]
struct Scope {
    resources: Vec<String>,
    condition: Value,
}

pub fn function_policy(spec: &Spec, place: &Place) -> Value {
    let mut scopes: Vec<(Scope, Vec<&str>)> = Vec::new();
    let mut listed = Vec::new();
    for action in spec.permissions().into_iter().chain(["logs:CreateLogStream", "logs:PutLogEvents"]) {
        if let Some(list) = GRANT_LISTS.iter().find(|list| list.actions.contains(&action)) {
            let resources = json!({ "Fn::Split": [",", reference(list.parameter)] });
            listed.push(only_if(&format!("Has{}", list.parameter), allow(json!(action), resources)));
        }
        for scope in scopes_of(action, spec, place) {
            match scopes.iter_mut().find(|(known, _)| *known == scope) {
                Some((_, actions)) => actions.push(action),
                None => scopes.push((scope, vec![action])),
            }
        }
    }
    let statements = scopes.into_iter().map(|(scope, actions)| {
        let mut statement = allow(json!(actions), json!(scope.resources));
        if !scope.condition.is_null() {
            statement["Condition"] = scope.condition;
        }
        statement
    });
    document(statements.chain(listed).collect())
}

/// The policy as CloudFormation deploys it when each of the installer's lists holds `arns`.
pub fn deployed_policy(spec: &Spec, place: &Place, arns: &[String]) -> Value {
    let mut policy = function_policy(spec, place);
    for statement in policy["Statement"].as_array_mut().into_iter().flatten() {
        if let Some(action) = statement.pointer("/Fn::If/1/Action") {
            *statement = allow(action.clone(), json!(arns));
        }
    }
    policy
}

pub fn log_group(spec: &Spec, place: &Place) -> String {
    format!("/aws/lambda/{}", place.name(spec.name))
}

pub fn ledger_arn(place: &Place) -> String {
    place.arn("dynamodb", format!("table/{}", stepback_ledger::table_name(&place.prefix)))
}

/// A write that is not named here gets no permission, so the sandbox denies it.
fn scopes_of(action: &str, spec: &Spec, place: &Place) -> Vec<Scope> {
    let on = |resources: Vec<String>| Scope { resources, condition: Value::Null };
    let ec2 = |kinds: &[&str]| on(kinds.iter().map(|kind| place.arn("ec2", format!("{kind}/*"))).collect());
    let route53 = |kind: &str| on(vec![format!("arn:{}:route53:::{kind}/*", place.partition)]);
    let when = |scope: Scope, condition: Value| Scope { condition, ..scope };
    let (ours, protected) = (format!("aws:ResourceTag/{}", tags::CHANGE), format!("aws:ResourceTag/{}", tags::PROTECT));
    let tagged = json!({ "Null": { format!("aws:RequestTag/{}", tags::CHANGE): "false" } });
    let unprotected = json!({ "Null": { &protected: "true" } });
    let created = |kind| when(ec2(&[kind]), tagged.clone());
    let (batch, canaries) =
        (|resource: &str| on(vec![place.arn("batch", resource)]), format!("job-queue/{CANARY_PREFIX}*"));
    let deletable = if spec.reaches_foreign {
        unprotected.clone()
    } else {
        json!({ "Null": { &ours: "false", &protected: "true" } })
    };
    let deleted = |kind| when(ec2(&[kind]), deletable.clone());
    let own = |kind| when(ec2(&[kind]), json!({ "Null": { &ours: "false" } }));
    let taggable = ec2(&["elastic-ip", "natgateway", "route-table", "vpc", "subnet", "internet-gateway"]);

    let (service, call) = action.split_once(':').unwrap_or_default();
    match (service, call) {
        ("ec2", "AllocateAddress") => vec![created("elastic-ip")],
        ("ec2", "CreateNatGateway") => vec![created("natgateway"), ec2(&["elastic-ip", "subnet", "vpc"])],
        ("ec2", "CreateRouteTable") => vec![created("route-table"), ec2(&["vpc"])],
        ("ec2", "DeleteNatGateway") => vec![deleted("natgateway")],
        ("ec2", "DeleteRouteTable") => vec![deleted("route-table")],
        ("ec2", "CreateVpc") => vec![created("vpc")],
        ("ec2", "CreateSubnet") => vec![created("subnet"), ec2(&["vpc"])],
        ("ec2", "CreateInternetGateway") => vec![created("internet-gateway")],
        ("ec2", "ModifyVpcAttribute") => vec![own("vpc")],
        ("ec2", "AttachInternetGateway") => vec![own("internet-gateway"), ec2(&["vpc"])],
        ("ec2", "DetachInternetGateway") => vec![when(ec2(&["internet-gateway"]), unprotected), ec2(&["vpc"])],
        ("ec2", "RevokeSecurityGroupIngress" | "RevokeSecurityGroupEgress") => {
            vec![when(ec2(&["security-group"]), unprotected)]
        }
        ("ec2", "DeleteVpc") => vec![deleted("vpc")],
        ("ec2", "DeleteSubnet") => vec![deleted("subnet")],
        ("ec2", "DeleteInternetGateway") => vec![deleted("internet-gateway")],
        ("ec2", "DeleteSecurityGroup") => vec![deleted("security-group")],
        ("ec2", "DeleteNetworkAcl") => vec![deleted("network-acl")],
        ("ec2", "DeleteVpcEndpoints") => vec![deleted("vpc-endpoint")],
        ("ec2", "DeleteEgressOnlyInternetGateway") => vec![deleted("egress-only-internet-gateway")],
        ("ec2", "ReleaseAddress") => vec![when(ec2(&["elastic-ip"]), unprotected)],
        ("ec2", "AssociateAddress") => vec![ec2(&["elastic-ip", "instance", "network-interface"])],
        ("ec2", "CreateRoute" | "ReplaceRoute" | "DeleteRoute") => vec![ec2(&["route-table"])],
        ("ec2", "ModifyVpcEndpoint") => vec![ec2(&["vpc-endpoint"]), own("route-table")],
        ("ec2", "EnableVgwRoutePropagation" | "DisableVgwRoutePropagation") => {
            vec![ec2(&["vpn-gateway"]), own("route-table")]
        }
        ("ec2", "AssociateRouteTable") => vec![ec2(&["route-table", "subnet"])],
        // EC2 checks a stale association id against `*/*`. Anything narrower would turn NotFound into a denial.
        ("ec2", "DisassociateAddress" | "DisassociateRouteTable" | "ReplaceRouteTableAssociation") => vec![ec2(&["*"])],
        ("ec2", "CreateTags" | "DeleteTags") if spec.writes == Some(action) => {
            let keys = json!({ "aws:TagKeys": [tags::EXPIRES] });
            vec![when(
                taggable,
                json!({ "Null": { &ours: "false", "aws:TagKeys": "false" }, "ForAllValues:StringEquals": keys }),
            )]
        }
        ("ec2", "CreateTags") => {
            let create = spec.writes.and_then(|write| write.strip_prefix("ec2:"));
            vec![when(taggable, json!({ "StringEquals": { "ec2:CreateAction": create } }))]
        }
        ("route53", "ChangeResourceRecordSets") => {
            let types = json!({ "route53:ChangeResourceRecordSetsRecordTypes": ["A"] });
            vec![when(route53("hostedzone"), json!({ "ForAllValues:StringEquals": types }))]
        }
        ("route53", "GetHostedZone" | "ListResourceRecordSets") => vec![route53("hostedzone")],
        ("route53", "GetChange") => vec![route53("change")],
        ("batch", "CreateComputeEnvironment") => vec![when(batch("compute-environment/*"), tagged)],
        ("batch", "CreateJobQueue") => vec![when(batch(&canaries), tagged), batch("compute-environment/*")],
        ("batch", "TagResource") if spec.writes == Some("batch:CreateJobQueue") => {
            // Batch may check this on all that the call names.
            vec![when(batch(&canaries), tagged.clone()), when(batch("compute-environment/*"), tagged)]
        }
        ("batch", "TagResource" | "UntagResource") if spec.writes == Some(action) => {
            let only_expiry = json!({ "Null": { "aws:TagKeys": "false" }, "ForAllValues:StringEquals": { "aws:TagKeys": [tags::EXPIRES] } });
            vec![when(batch("compute-environment/*"), only_expiry)]
        }
        ("batch", "TagResource") => vec![when(batch("compute-environment/*"), tagged)],
        ("batch", "UpdateComputeEnvironment" | "SetCapacityTags") => vec![batch("compute-environment/*")],
        ("batch", "UpdateJobQueue") => vec![batch("job-queue/*"), batch("compute-environment/*")],
        ("batch", "DeleteComputeEnvironment") => vec![when(batch("compute-environment/*"), unprotected)],
        ("batch", "DeleteJobQueue") => vec![when(batch("job-queue/*"), unprotected)],
        // It also needs a job definition, which only the installer's list gives.
        ("batch", "SubmitJob") => vec![batch(&canaries), batch("job/*")],
        // The janitor must see which changes are open in the region's other installations, and nothing else there.
        ("dynamodb", "GetItem" | "Query") if spec.name == "Judge" => {
            let ledgers = place.arn("dynamodb", format!("table/{}", stepback_ledger::table_name("*")));
            let heads = json!({ "ForAllValues:StringEquals": { "dynamodb:LeadingKeys": ["changes", "open"] } });
            vec![on(vec![ledger_arn(place)]), when(on(vec![ledgers]), heads)]
        }
        ("dynamodb", _) => vec![on(vec![ledger_arn(place)])],
        ("logs", _) => vec![on(vec![place.arn("logs", format!("log-group:{}:*", log_group(spec, place)))])],
        ("events", "PutEvents") => {
            let source = json!({ "StringEquals": { "events:source": stepback_events::SOURCE } });
            vec![when(on(vec![place.arn("events", "event-bus/default")]), source)]
        }
        ("states", "StartExecution") => vec![on(vec![place.state_machine_arn(StateMachine::Resource)])],
        ("states", "DescribeExecution") => {
            vec![on(StateMachine::all().map(|machine| place.execution_arn(machine, "*")).collect())]
        }
        // These reads cannot be narrowed.
        _ if ["Describe", "List", "Get"].iter().any(|verb| call.starts_with(verb)) => vec![on(vec!["*".into()])],
        _ => Vec::new(),
    }
}
