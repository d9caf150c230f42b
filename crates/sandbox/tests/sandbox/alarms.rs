//! Alarms that fire later, read over CBOR as the SDK does and over JSON as the CLI does.

use std::time::Duration;

use ciborium::{Value as Cbor, cbor};
use serde_json::json;
use stepback_sandbox::{Alarm, AlarmState, Caller, Request};

use crate::aws::Aws;

/// `errors` fires from the 60th second to the 90th.
fn with_alarms() -> Aws {
    let mut aws = Aws::lagging(0);
    let states = [(0, AlarmState::Ok), (60, AlarmState::Alarm), (90, AlarmState::Ok)];
    let states = states.map(|(seconds, state)| (aws.now + Duration::from_secs(seconds), state)).into();
    aws.account().alarms.insert("errors".into(), Alarm { is_composite: false, states });
    aws.account().alarms.insert("health".into(), Alarm { is_composite: true, states: Vec::new() });
    aws
}

#[test]
fn an_alarm_fires_when_its_time_comes_and_composite_ones_must_be_asked_for() {
    let mut aws = with_alarms();
    let target = "GraniteServiceVersion20100801.DescribeAlarms";
    let plain = aws.json(target, &json!({ "AlarmNames": ["errors", "health", "absent"] }));
    assert_eq!((&plain["MetricAlarms"][0]["StateValue"], &plain["CompositeAlarms"]), (&json!("OK"), &json!([])));
    aws.wait(70);
    let both = aws
        .json(target, &json!({ "AlarmNames": ["errors", "health"], "AlarmTypes": ["MetricAlarm", "CompositeAlarm"] }));
    assert_eq!(both["MetricAlarms"][0]["StateValue"], "ALARM");
    assert_eq!(both["CompositeAlarms"][0]["StateValue"], "INSUFFICIENT_DATA");
    assert_eq!(aws.json(target, &json!({ "AlarmNames": vec!["a"; 101] }))["__type"], "ValidationError");
}

#[test]
fn the_history_shows_a_firing_that_is_over() {
    let mut aws = with_alarms();
    aws.wait(100);
    let time = |seconds: f64| Cbor::Tag(1, Box::new(seconds.into()));
    let path = "/service/GraniteServiceVersion20100801/operation/DescribeAlarmHistory".to_owned();
    let mut request = Request { path, ..Request::default() };
    let input = cbor!({ "AlarmName" => "errors", "StartDate" => time(30.0) }).unwrap();
    ciborium::into_writer(&input, &mut request.body).unwrap();
    let reply = aws.sandbox.answer(aws.now, &Caller::default(), &request).unwrap();

    let field =
        |map: &Cbor, name| map.as_map().unwrap().iter().find(|(key, _)| key.as_text() == Some(name)).unwrap().1.clone();
    let items =
        field(&ciborium::from_reader(reply.body.as_slice()).unwrap(), "AlarmHistoryItems").into_array().unwrap();
    assert_eq!(items.iter().map(|item| field(item, "Timestamp")).collect::<Vec<_>>(), [time(90.0), time(60.0)]);
    let data: serde_json::Value = serde_json::from_str(field(&items[1], "HistoryData").as_text().unwrap()).unwrap();
    assert_eq!([&data["oldState"]["stateValue"], &data["newState"]["stateValue"]], ["OK", "ALARM"]);
}
