//! What starts recovery and the janitor, and what calls a person.

use serde_json::{Value, json};
use stepback_events::{APPROVAL_DETAIL_TYPE, DETAIL_TYPE, SOURCE};
use stepback_model::report::Outcome;

use crate::cfn::{Template, allow, arn_of, document, here, reference};
use crate::contents::Contents;
use crate::machines::id_of;
use crate::parameters::enabled;

/// The schedule only backs up the status event, and each run is billed.
const RECOVERY_RATE: &str = "rate(15 minutes)";

const RECOVER: &str = "recover";
const JANITOR: &str = "janitor";

pub fn add(template: &mut Template, contents: &Contents) {
    let workflows = machine_arns(contents.workflows.iter().map(|workflow| &workflow.name));
    let recovered = contents.machines.iter().map(|machine| &machine.name).filter(|name| *name != RECOVER);
    add_recovery(template, &machine_arns(recovered));
    add_janitor(template);
    add_alerts(template, &workflows);
    add_approvals(template, &workflows);
}

/// Matches the ARNs of these state machines by their ends. Whole ARNs would outgrow a pattern's 2,048 characters.
fn machine_arns<'a>(names: impl Iterator<Item = &'a String>) -> Value {
    names.map(|name| json!({ "suffix": format!(":{}", here().name(name)) })).collect()
}

/// Matches only this account's and region's events, since the bus may also get those of others.
fn events(source: &str, detail_type: &str) -> Value {
    json!({ "account": [here().account], "region": [here().region], "source": [source], "detail-type": [detail_type] })
}

/// Step Functions' events about executions.
fn status_events(detail: Value) -> Value {
    let mut pattern = events("aws.states", "Step Functions Execution Status Change");
    pattern["detail"] = detail;
    pattern
}

/// The events that these workflows publish.
fn own_events(detail_type: &str, workflows: &Value) -> Value {
    let mut pattern = events(SOURCE, detail_type);
    pattern["resources"] = workflows.clone();
    pattern
}

/// Adds a topic with its e-mail subscription, and a role with which rules publish to it. Returns the rules' targets.
fn add_topic(template: &mut Template, stem: &str, name: &str, description: &str) -> Value {
    let (id, role) = (format!("{stem}Topic"), format!("{stem}RuleRole"));
    let topic = reference(&id);
    template.resource(&id, "AWS::SNS::Topic", None, json!({ "TopicName": here().name(name) }));
    template.output(&id, description, topic.clone());
    let email = json!({ "TopicArn": topic, "Protocol": "email", "Endpoint": reference("NotificationEmail") });
    let has_email = template.is_set("NotificationEmail");
    template.resource(&format!("{stem}Subscription"), "AWS::SNS::Subscription", Some(&has_email), email);
    template.role(&role, None, "events", document(vec![allow(json!("sns:Publish"), topic.clone())]));
    json!([{ "Id": "topic", "Arn": topic, "RoleArn": arn_of(&role) }])
}

fn add_recovery(template: &mut Template, recovered: &Value) {
    let recover = reference(&id_of(RECOVER));
    let may_start = document(vec![allow(json!("states:StartExecution"), recover.clone())]);

    template.role("RecoveryRuleRole", None, "events", may_start.clone());
    let rule = json!({
        "Name": here().name("recover"),
        "Description": "Starts recovery when an execution ends without succeeding",
        "EventPattern": status_events(json!({ "stateMachineArn": recovered, "status": ["ABORTED", "TIMED_OUT", "FAILED"] })),
        "Targets": [{ "Id": "recover", "Arn": recover, "RoleArn": arn_of("RecoveryRuleRole") }],
    });
    template.resource("RecoveryRule", "AWS::Events::Rule", None, rule);

    template.role("RecoveryScheduleRole", None, "scheduler", may_start);
    let schedule = json!({
        "Name": here().name("recover"),
        "Description": "Starts recovery in case a status event was lost, a direct run died, or an outage has passed",
        "ScheduleExpression": RECOVERY_RATE,
        "FlexibleTimeWindow": { "Mode": "OFF" },
        "Target": { "Arn": recover, "RoleArn": arn_of("RecoveryScheduleRole"), "Input": "{}" },
    });
    template.resource("RecoverySchedule", "AWS::Scheduler::Schedule", None, schedule);
}

fn add_janitor(template: &mut Template) {
    let (janitor, condition) = (reference(&id_of(JANITOR)), enabled(template, JANITOR));
    let may_start = document(vec![allow(json!("states:StartExecution"), janitor.clone())]);
    template.role("JanitorScheduleRole", Some(&condition), "scheduler", may_start);
    let schedule = json!({
        "Name": here().name("janitor"),
        "Description": "Starts the janitor",
        "ScheduleExpression": reference("JanitorSchedule"),
        "FlexibleTimeWindow": { "Mode": "OFF" },
        "Target": { "Arn": janitor, "RoleArn": arn_of("JanitorScheduleRole"), "Input": reference("JanitorRequest") },
    });
    // A `rate()` fires at once, so what recovers, approves and reports a run must be there first.
    template.resource("JanitorScheduler", "AWS::Scheduler::Schedule", Some(&condition), schedule)["DependsOn"] =
        json!(["RecoveryRule", "RecoverySchedule", "StuckRule", "ApprovalRule"]);
}

fn add_alerts(template: &mut Template, workflows: &Value) {
    let targets = add_topic(template, "Stuck", "stuck", "Hears of stuck changes and failed recoveries");
    let topic = reference("StuckTopic");
    let from_alarms = json!({
        "Effect": "Allow",
        "Principal": { "Service": "cloudwatch.amazonaws.com" },
        "Action": "sns:Publish",
        "Resource": topic,
        "Condition": { "ArnLike": { "aws:SourceArn": here().arn("cloudwatch", format!("alarm:{}", here().name("*"))) } },
    });
    let policy = json!({ "Topics": [topic], "PolicyDocument": document(vec![from_alarms]) });
    template.resource("StuckTopicPolicy", "AWS::SNS::TopicPolicy", None, policy);

    let mut stuck_results = own_events(DETAIL_TYPE, workflows);
    stuck_results["detail"] = json!({ "outcome": [Outcome::Stuck], "abandoned": [{ "exists": false }] });
    let rule = json!({
        "Name": here().name("stuck"),
        "Description": "Sends the result of each stuck change to the topic",
        "EventPattern": stuck_results,
        "Targets": targets,
    });
    template.resource("StuckRule", "AWS::Events::Rule", None, rule);

    // Such an execution has no result to publish. A recovery that cannot finish ends like this too.
    let rule = json!({
        "Name": here().name("interrupted"),
        "Description": "Tells the topic of each execution that could not reach the ledger",
        "EventPattern": status_events(json!({ "stateMachineArn": workflows, "status": ["FAILED"], "error": ["Interrupted"] })),
        "Targets": targets,
    });
    template.resource("InterruptedRule", "AWS::Events::Rule", None, rule);

    let stuck = "A change has ended stuck and holds its locks. `stepback list --outcome stuck` names it.";
    let rule = ("RuleName", reference("StuckRule"));
    add_alarm(template, "StuckAlarm", "stuck", stuck, ("AWS/Events", "TriggeredRules"), rule);
    let failed = "Recovery has failed, so an interrupted change may stay half made. Run `stepback doctor`.";
    let machine = ("StateMachineArn", reference(&id_of(RECOVER)));
    add_alarm(template, "RecoveryAlarm", "recovery-failed", failed, ("AWS/States", "ExecutionsFailed"), machine);
}

fn add_approvals(template: &mut Template, workflows: &Value) {
    let targets = add_topic(template, "Approval", "approvals", "Hears of plans that wait for approval");
    let rule = json!({
        "Name": here().name("approvals"),
        "Description": "Sends each plan that waits for approval to the topic",
        "EventPattern": own_events(APPROVAL_DETAIL_TYPE, workflows),
        "Targets": targets,
    });
    template.resource("ApprovalRule", "AWS::Events::Rule", None, rule);
}

fn add_alarm(
    template: &mut Template,
    id: &str,
    name: &str,
    description: &str,
    metric: (&str, &str),
    dimension: (&str, Value),
) {
    let alarm = json!({
        "AlarmName": here().name(name),
        "AlarmDescription": description,
        "Namespace": metric.0,
        "MetricName": metric.1,
        "Dimensions": [{ "Name": dimension.0, "Value": dimension.1 }],
        "Statistic": "Sum",
        "Period": 300,
        "EvaluationPeriods": 1,
        "Threshold": 1,
        "ComparisonOperator": "GreaterThanOrEqualToThreshold",
        "TreatMissingData": "notBreaching",
        "AlarmActions": [reference("StuckTopic")],
    });
    template.resource(id, "AWS::CloudWatch::Alarm", None, alarm);
}
