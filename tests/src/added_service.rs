//! A toy service is added to the sandbox through the public API, and is treated like any built-in one.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use stepback_rehearsal::{Promise, Trial, check, differences, is_resource_write};
use stepback_sandbox::resources::AddedResource;
use stepback_sandbox::{
    Account, Answer, Caller, Fault, Rejection, Request, Sandbox, ServiceCall, ServiceState, Services, SimulatedService,
};

use crate::stage::{distribution, lagging, sample_account};
use crate::subjects;

/// Lamps, each of which has a colour.
struct Lamps;

impl SimulatedService for Lamps {
    fn name(&self) -> &'static str {
        "lamps"
    }

    fn calls(&self) -> &'static [&'static str] {
        &["GetLamp", "PutLamp"]
    }

    fn recognise(&self, request: &Request) -> Option<ServiceCall> {
        let id = request.path.strip_prefix("/lamps/")?;
        Some(ServiceCall {
            name: if request.method == "PUT" { "PutLamp" } else { "GetLamp" },
            resource_id: id.to_owned(),
            iam_resource: format!("lamp/{id}"),
            input: serde_json::from_slice(&request.body).unwrap_or_default(),
        })
    }

    fn perform(&self, call: &ServiceCall, state: &mut ServiceState<'_>) -> Answer {
        let absent = || Rejection::with_status(404, "NoSuchLamp", "There is no such lamp.");
        if call.name == "GetLamp" {
            return Ok(state.lagging_resources().remove(&call.resource_id).ok_or_else(absent)?.attributes.into());
        }
        let revision = state.new_uuid();
        let lamp = state.resources_mut().get_mut(&call.resource_id).ok_or_else(absent)?;
        lamp.attributes.insert("colour".into(), call.input["colour"].clone());
        lamp.bookkeeping.insert("revision".into(), revision.into());
        Ok(json!({}))
    }

    fn add_samples(&self, account: &mut Account) {
        let attributes = [("colour".to_owned(), json!("white"))].into_iter().collect();
        let lamp = AddedResource { r#type: "Toy::Lamp".into(), attributes, ..AddedResource::default() };
        account.resources_mut().added.insert("porch".into(), lamp);
    }
}

fn services() -> Services {
    distribution().with_simulated(Lamps).services().clone()
}

/// A sandbox with lamps, whose reads lag by five seconds.
struct House {
    sandbox: Sandbox,
    now: stepback_model::time::Timestamp,
    caller: Caller,
}

impl House {
    fn new() -> Self {
        let mut account = sample_account();
        services().add_samples(&mut account);
        let now = account.clock;
        Self { sandbox: Sandbox::new(account, lagging(5)).with_services(services()), now, caller: Caller::default() }
    }

    /// The body of the reply, which is null if the reply is lost.
    fn send(&mut self, request: &Request) -> Value {
        let reply = self.sandbox.answer(self.now, &self.caller, request);
        reply.map_or(Value::Null, |reply| serde_json::from_slice(&reply.body).unwrap())
    }

    fn get(&mut self) -> Value {
        self.send(&Request { method: "GET".into(), path: "/lamps/porch".into(), ..Request::default() })
    }

    fn put(&mut self, colour: &str) -> Value {
        let body = json!({ "colour": colour }).to_string().into();
        self.send(&Request { method: "PUT".into(), path: "/lamps/porch".into(), body, ..Request::default() })
    }

    fn account(&mut self) -> Account {
        self.sandbox.account(self.now).clone()
    }
}

#[test]
fn faults_strike_its_calls() {
    assert!("lamps:PutLamp:deny".parse::<Fault>().is_err());
    let faults =
        ["lamps:PutLamp:deny@1", "lamps:Put*:lose-reply@2"].map(|text| Fault::parse(text, &services()).unwrap());
    let mut house = House::new();
    house.sandbox.set_faults(faults);
    assert_eq!(house.put("red")["__type"], "AccessDeniedException");
    assert_eq!(house.put("blue"), Value::Null);
    assert_eq!(house.account().resources.added["porch"].attributes["colour"], "blue");
    let log = house.sandbox.take_log();
    assert!(log.len() == 2 && log.iter().all(|call| call.action == "lamps:PutLamp" && is_resource_write(call)));
}

#[test]
fn the_callers_policy_must_allow_the_action_on_the_resource() {
    let mut house = House::new();
    for (lamp, is_allowed) in [("porch", true), ("attic", false)] {
        let statement =
            json!({ "Effect": "Allow", "Action": "lamps:GetLamp", "Resource": format!("arn:aws:lamps:*:lamp/{lamp}") });
        house.caller.policy = Some(Arc::new(json!({ "Statement": [statement] })));
        assert_eq!(house.get()["colour"] == "white", is_allowed);
        assert_eq!(house.put("red")["__type"], "AccessDeniedException");
    }
}

#[test]
fn its_reads_lag_and_are_throttled_and_its_writes_reach_cloudtrail() {
    let mut house = House::new();
    house.put("red");
    let burst: Vec<Value> = (0..16).map(|_| house.get()).collect();
    assert!(burst.iter().any(|lamp| lamp["colour"] == "white"));
    assert_eq!(burst[15]["__type"], "ThrottlingException");

    house.now += Duration::from_secs(600);
    assert_eq!(house.get()["colour"], "red");
    let lookup = json!({ "LookupAttributes": [{ "AttributeKey": "ResourceName", "AttributeValue": "porch" }] });
    let target = Some("CloudTrail_20131101.LookupEvents".into());
    let trail = house.send(&Request { target, body: lookup.to_string().into(), ..Request::default() });
    assert_eq!(trail["Events"][0]["EventName"], "PutLamp");
}

#[test]
fn a_program_without_the_service_keeps_its_state() {
    let mut house = House::new();
    house.put("red");
    let saved = house.account();
    let mut subject = subjects::attach_new();
    subject.account = Account::from_json(saved.to_json().as_bytes()).unwrap();
    assert_eq!(Trial::default().run(&subject).unwrap().settled.added, saved.resources.added);
    assert!(!sample_account().to_json().contains("added"));
}

#[test]
fn the_checker_compares_its_attributes_and_ignores_its_bookkeeping() {
    let mut house = House::new();
    let [white, red, white_again] = ["white", "red", "white"].map(|colour| {
        house.put(colour);
        house.account().resources
    });
    assert!(white != white_again && differences(&white, &white_again).is_empty());

    let mut subject = subjects::attach_new();
    subject.account.resources_mut().added = white.added.clone();
    let mut seen = Trial::default().run(&subject).unwrap();
    assert_eq!(check(&seen), []);
    Arc::make_mut(&mut seen.settled).added = red.added.clone();
    let about_lamp = check(&seen).into_iter().filter(|own| own.detail.contains("colour of porch"));
    assert_eq!(Vec::from_iter(about_lamp.map(|own| own.promise)), [Promise::AllOrNothing, Promise::NoUnnamedLoss]);
}
