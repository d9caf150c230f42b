//! A host with scripted functions, whose clock jumps whenever everything is waiting.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use stepback_engine::{Definition, Event, Execution, Host, Start, Thrown};

/// Its functions first throw the scripted errors, one a call. After that they answer with their
/// payload, having taken its `seconds`, or throw its `throw`.
#[derive(Default)]
pub struct Fake {
    elapsed: Cell<Duration>,
    timers: RefCell<Vec<(Duration, Waker)>>,
    script: RefCell<VecDeque<&'static str>>,
    /// The second at which each call began, and its payload.
    pub calls: RefCell<Vec<(f64, Value)>>,
    pub events: RefCell<Vec<Event>>,
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Fake {
    pub fn throwing(errors: &[&'static str]) -> Self {
        Self { script: RefCell::new(errors.iter().copied().collect()), ..Self::default() }
    }

    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let woken = Arc::new(Woken(AtomicBool::new(false)));
        let (waker, mut future) = (Waker::from(woken.clone()), pin!(future));
        loop {
            if let Poll::Ready(result) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return result;
            }
            if !woken.0.swap(false, Ordering::Relaxed) {
                let mut timers = self.timers.borrow_mut();
                let next = timers.iter().map(|(end, _)| *end).min().expect("something to wait for");
                self.elapsed.set(next);
                timers.extract_if(.., |(end, _)| *end == next).for_each(|(_, waker)| waker.wake());
            }
        }
    }

    pub fn execution<'a>(&'a self, definition: &'a Definition, input: Value) -> Execution<'a, Self> {
        let start = Start {
            state_machine_arn: "arn:aws:states:eu-west-1:111111111111:stateMachine:machine".into(),
            execution_arn: "arn:aws:states:eu-west-1:111111111111:execution:machine:run".into(),
            name: "run".into(),
            input,
        };
        Execution::new(definition, self, start)
    }

    pub fn run(&self, states: Value, input: Value) -> Result<Value, Thrown> {
        self.block_on(self.execution(&definition(states), input).run())
    }

    pub fn seconds(&self) -> f64 {
        self.elapsed.get().as_secs_f64()
    }

    pub fn call_times(&self) -> Vec<f64> {
        self.calls.borrow().iter().map(|(second, _)| *second).collect()
    }

    pub fn kinds(&self) -> Vec<String> {
        self.events.borrow().iter().map(|event| event.kind.clone()).collect()
    }

    /// The details of the last event of this kind.
    pub fn details(&self, kind: &str) -> Value {
        self.events.borrow().iter().rfind(|event| event.kind == kind).expect(kind).details.clone()
    }
}

impl Host for Fake {
    fn now(&self) -> Timestamp {
        "2031-01-31T12:00:00Z".parse::<Timestamp>().expect("a time") + self.elapsed.get()
    }

    fn random(&self) -> f64 {
        0.25
    }

    async fn sleep(&self, duration: Duration) {
        let end = self.elapsed.get() + duration;
        std::future::poll_fn(|context| {
            if self.elapsed.get() >= end {
                return Poll::Ready(());
            }
            self.timers.borrow_mut().push((end, context.waker().clone()));
            Poll::Pending
        })
        .await;
    }

    async fn time_out(&self, duration: Duration) {
        self.sleep(duration).await;
    }

    async fn invoke(&self, _: &str, payload: Value) -> Result<Value, Thrown> {
        self.calls.borrow_mut().push((self.seconds(), payload.clone()));
        let scripted = self.script.borrow_mut().pop_front();
        self.sleep(Duration::from_secs(payload["seconds"].as_u64().unwrap_or(0))).await;
        match scripted.or(payload["throw"].as_str()) {
            Some(error) => Err(Thrown::new(error, "why")),
            None => Ok(payload),
        }
    }

    async fn start_execution(&self, arguments: Value) -> Result<Value, Thrown> {
        Ok(json!({ "ExecutionArn": arguments["Name"] }))
    }

    fn record(&self, event: Event) {
        self.events.borrow_mut().push(event);
    }
}

/// `base` with the fields of `more`. A `Next` there takes the place of `End`.
pub fn with(mut base: Value, more: Value) -> Value {
    let fields = base.as_object_mut().expect("an object");
    if more.get("Next").is_some() {
        fields.remove("End");
    }
    fields.extend(more.as_object().expect("an object").clone());
    base
}

/// Starts at the first of the states.
pub fn graph(states: Value) -> Value {
    json!({ "StartAt": states.as_object().and_then(|states| states.keys().next()), "States": states })
}

pub fn text_of(states: Value) -> String {
    with(graph(states), json!({ "QueryLanguage": "JSONata" })).to_string()
}

pub fn definition(states: Value) -> Definition {
    Definition::parse(&text_of(states)).expect("a valid definition")
}

pub fn run(states: Value, input: Value) -> Result<Value, Thrown> {
    Fake::default().run(states, input)
}

pub fn error_of(result: Result<Value, Thrown>) -> String {
    result.expect_err("a failure").error
}

pub fn pass(more: Value) -> Value {
    with(json!({ "Type": "Pass", "End": true }), more)
}

/// Calls a function with the state's input, and puts out its answer.
pub fn task(more: Value) -> Value {
    let task = json!({
        "Type": "Task",
        "Resource": "arn:aws:states:::lambda:invoke",
        "Arguments": { "FunctionName": "f", "Payload": "{% $states.input %}" },
        "Output": "{% $states.result.Payload %}",
        "End": true,
    });
    with(task, more)
}

pub fn map(states: Value, more: Value) -> Value {
    with(json!({ "Type": "Map", "ItemProcessor": graph(states), "End": true }), more)
}
