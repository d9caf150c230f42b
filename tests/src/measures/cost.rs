//! What Step Functions and Lambda charge for.

use serde_json::{Value, json};
use stepback_rehearsal::{Bill, Trial};

use crate::stage::on_stage;
use crate::subjects;

#[test]
fn the_usual_changes_stay_within_their_budget_of_transitions() {
    for (subject, budget) in [(subjects::attach_new(), 30), (subjects::enable_two_zones(), 120)] {
        let bills = |conditions: fn(u64) -> _| {
            let bill = |seed| Trial { conditions: conditions(seed), ..Trial::default() }.run(&subject).unwrap().bill();
            let mut bills: Vec<_> = (0..21).map(bill).collect();
            bills.sort();
            bills
        };
        let prompt = bills(|seed| stepback_sandbox::Conditions { seed, ..Default::default() });
        for (reads, bills) in [("no lag", prompt), ("3 s of lag", bills(super::typical))] {
            let (median, most) = (bills[10], bills[20]);
            println!(
                "| `{}`, {reads} | {} transitions, at most {}; {} invocations | {budget} |",
                subject.request.workflow, median.transitions, most.transitions, median.invocations
            );
            assert!(most.transitions <= budget);
        }
    }
}

#[test]
fn an_idle_installation_costs_under_a_dollar_a_month() {
    const USD_PER_ALARM: f64 = 0.10;
    let template: Value = serde_json::from_str(include_str!("../../../infra/stepback.template.json")).unwrap();
    let (resources, parameters) = (template["Resources"].as_object().unwrap(), &template["Parameters"]);
    let count = |kind: &str| resources.values().filter(|resource| resource["Type"] == kind).count();
    assert_eq!(count("AWS::Scheduler::Schedule"), 2);
    let runs_in_30_days = |schedule: &Value| {
        let words: Vec<&str> = schedule.as_str().unwrap().split(['(', ' ', ')']).collect();
        match words[..] {
            ["rate", minutes, "minutes", ..] => 30 * 24 * 60 / minutes.parse::<usize>().unwrap(),
            ["cron", "0", hours, "*", "*", ..] => 30 * hours.split(',').count(),
            _ => panic!("{schedule}"),
        }
    };
    let schedules = [
        ("recover", json!({}), &resources["RecoverySchedule"]["Properties"]["ScheduleExpression"]),
        ("janitor", json!({ "mode": "report" }), &parameters["JanitorSchedule"]["Default"]),
    ];
    let alarms = count("AWS::CloudWatch::Alarm");
    let mut total = alarms as f64 * USD_PER_ALARM;
    println!("| Idle: alarms | {alarms} | ${total:.2} |");
    for (machine, input, schedule) in schedules {
        let Bill { transitions, invocations } = on_stage(async |stage| {
            let run = stage.start_on(machine, input);
            run.ended().await.unwrap();
            Bill::of([run.history().clone()])
        });
        let runs = runs_in_30_days(schedule);
        let usd = Bill { transitions: transitions * runs, invocations: invocations * runs }.usd();
        println!(
            "| Idle: `{machine}` | {runs} runs of {transitions} transitions and {invocations} invocations | ${usd:.2} |"
        );
        total += usd;
    }
    // The rest of the dollar is for what is charged by time and size.
    assert!(total < 0.9, "{total}");
}
