//! The sample account with a clock. Its plain calls go to EC2.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use stepback_sandbox::resources::Resources;
use stepback_sandbox::sample::account;
use stepback_sandbox::{Account, Caller, Conditions, Request, Sandbox, texts_of};

pub struct Aws {
    pub sandbox: Sandbox,
    pub now: Timestamp,
}

impl Aws {
    pub fn lagging(seconds: u64) -> Self {
        let conditions = Conditions { lag: Duration::from_secs(seconds), ..Conditions::default() };
        Self { sandbox: Sandbox::new(account(Timestamp::UNIX_EPOCH), conditions), now: Timestamp::UNIX_EPOCH }
    }

    pub fn account(&mut self) -> &mut Account {
        self.sandbox.account(self.now)
    }

    pub fn all(&mut self) -> &mut Resources {
        self.account().resources_mut()
    }

    pub fn wait(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
    }

    pub fn call(&mut self, call: &str) -> String {
        let request = Request { body: format!("Version=2016-11-15&Action={call}").into(), ..Request::default() };
        self.sandbox.answer(self.now, &Caller::default(), &request).map_or("lost".to_owned(), |reply| reply.text())
    }

    /// The text of the reply's first element of this name, or nothing.
    pub fn field(&mut self, call: &str, name: &str) -> String {
        let body = self.call(call);
        body.split_once(&format!("<{name}>"))
            .and_then(|(_, rest)| rest.split('<').next())
            .unwrap_or_default()
            .to_owned()
    }

    pub fn error(&mut self, call: &str) -> String {
        self.field(call, "Code")
    }

    /// The texts of all the reply's elements of this name.
    pub fn fields(&mut self, call: &str, name: &str) -> Vec<String> {
        texts_of(&self.call(call), name)
    }

    /// A call of a service that is addressed by path.
    pub fn rest(&mut self, path: &str, query: &str, body: &str) -> String {
        let request = Request { path: path.into(), query: query.into(), body: body.into(), ..Request::default() };
        self.sandbox.answer(self.now, &Caller::default(), &request).expect("a reply").text()
    }

    pub fn json(&mut self, target: &str, body: &Value) -> Value {
        let request = Request { target: Some(target.into()), body: body.to_string().into(), ..Request::default() };
        let reply = self.sandbox.answer(self.now, &Caller::default(), &request).expect("a reply");
        serde_json::from_slice(&reply.body).expect("JSON")
    }
}
