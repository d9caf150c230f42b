//! What starts recovery and the janitor, and what calls a person.

use serde_json::{Value, json};
use stepback_events::{APPROVAL_DETAIL_TYPE, DETAIL_TYPE, SOURCE};
use stepback_model::report::Outcome;
use stepback_model::request::Workflow;
use stepback_statemachines::StateMachine;

use crate::cfn::{Template, allow, arn_of, document, here, reference};
use crate::machines::{id_of, workflow_arns};
use crate::parameters::condition_of;

/// The schedule only backs up the status event, and each run is billed.
const RECOVERY_RATE: &str = "rate(15 minutes)";

pub fn add(template: &mut Template) {
    add_recovery(template);
    add_janitor(template);
    add_alerts(template);
    add_approvals(template);
}

fn status_events(detail: Value) -> Value {
    json!({ "source": ["aws.states"], "detail-type": ["Step Functions Execution Status Change"], "detail": detail })
}

fn add_recovery(template: &mut Template) {
    let recover = reference(&id_of(StateMachine::Recover));
    let may_start = document(vec![allow(json!("states:StartExecution"), recover.clone())]);

    let recovered: Value = StateMachine::recovered().map(|machine| here().state_machine_arn(machine)).collect();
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
    let (janitor, condition) =
        (reference(&id_of(StateMachine::Workflow(Workflow::Janitor))), condition_of(Workflow::Janitor));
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

fn add_alerts(template: &mut Template) {
    let topic = reference("StuckTopic");
    template.resource("StuckTopic", "AWS::SNS::Topic", None, json!({ "TopicName": here().name("stuck") }));
    let email = json!({ "TopicArn": topic, "Protocol": "email", "Endpoint": reference("NotificationEmail") });
    template.resource("StuckSubscription", "AWS::SNS::Subscription", Some("HasNotificationEmail"), email);
    let from_alarms = json!({
        "Effect": "Allow",
        "Principal": { "Service": "cloudwatch.amazonaws.com" },
        "Action": "sns:Publish",
        "Resource": topic,
        "Condition": { "ArnLike": { "aws:SourceArn": here().arn("cloudwatch", format!("alarm:{}", here().name("*"))) } },
    });
    let policy = json!({ "Topics": [topic], "PolicyDocument": document(vec![from_alarms]) });
    template.resource("StuckTopicPolicy", "AWS::SNS::TopicPolicy", None, policy);

    template.role("StuckRuleRole", None, "events", document(vec![allow(json!("sns:Publish"), topic.clone())]));
    let rule = json!({
        "Name": here().name("stuck"),
        "Description": "Sends the result of each stuck change to the topic",
        "EventPattern": {
            "source": [SOURCE],
            "detail-type": [DETAIL_TYPE],
            "resources": workflow_arns(),
            "detail": { "outcome": [Outcome::Stuck], "abandoned": [{ "exists": false }] },
        },
        "Targets": [{ "Id": "topic", "Arn": topic, "RoleArn": arn_of("StuckRuleRole") }],
    });
    template.resource("StuckRule", "AWS::Events::Rule", None, rule);

    // Such an execution has no result to publish. A recovery that cannot finish ends like this too.
    let rule = json!({
        "Name": here().name("interrupted"),
        "Description": "Tells the topic of each execution that could not reach the ledger",
        "EventPattern": status_events(json!({ "stateMachineArn": workflow_arns(), "status": ["FAILED"], "error": ["Interrupted"] })),
        "Targets": [{ "Id": "topic", "Arn": topic, "RoleArn": arn_of("StuckRuleRole") }],
    });
    template.resource("InterruptedRule", "AWS::Events::Rule", None, rule);

    let stuck = "A change has ended stuck and holds its locks. `stepback list --outcome stuck` names it.";
    let rule = ("RuleName", reference("StuckRule"));
    add_alarm(template, "StuckAlarm", "stuck", stuck, ("AWS/Events", "TriggeredRules"), rule);
    let failed = "Recovery has failed, so an interrupted change may stay half made. Run `stepback doctor`.";
    let machine = ("StateMachineArn", reference(&id_of(StateMachine::Recover)));
    add_alarm(template, "RecoveryAlarm", "recovery-failed", failed, ("AWS/States", "ExecutionsFailed"), machine);
}

fn add_approvals(template: &mut Template) {
    let topic = reference("ApprovalTopic");
    template.resource("ApprovalTopic", "AWS::SNS::Topic", None, json!({ "TopicName": here().name("approvals") }));
    let email = json!({ "TopicArn": topic, "Protocol": "email", "Endpoint": reference("NotificationEmail") });
    template.resource("ApprovalSubscription", "AWS::SNS::Subscription", Some("HasNotificationEmail"), email);
    template.role("ApprovalRuleRole", None, "events", document(vec![allow(json!("sns:Publish"), topic.clone())]));
    let rule = json!({
        "Name": here().name("approvals"),
        "Description": "Sends each plan that waits for approval to the topic",
        "EventPattern": { "source": [SOURCE], "detail-type": [APPROVAL_DETAIL_TYPE], "resources": workflow_arns() },
        "Targets": [{ "Id": "topic", "Arn": topic, "RoleArn": arn_of("ApprovalRuleRole") }],
    });
    template.resource("ApprovalRule", "AWS::Events::Rule", None, rule);
    template.output("ApprovalTopic", "Hears of plans that wait for approval", topic);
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
