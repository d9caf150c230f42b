//! A plan that is kept in a file while it is reviewed, and is then run.

use std::collections::BTreeSet;

use encoding_rs::UTF_8;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stepback_model::error::{self, PLAN_CHANGED};
use stepback_model::report::{Outcome, Report};
use stepback_model::request::{Common, Request, RunOptions};
use stepback_model::text::{sha256, shortened};

use crate::client::Client;
use crate::error::{Error, Result};

/// The file's first field. It tells a saved plan from any other JSON.
const FORMAT_FIELD: &str = "stepback_plan_format";
const FORMAT: u32 = 1;
const PLAN_AGAIN: &str = "Make the plan again, with `plan --out`";

/// A request with its plan, for one account and region.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedPlan {
    request: Request,
    planned: Report,
}

impl SavedPlan {
    /// No file is longer than this. A request and a plan at their own limits fit several times.
    pub const LONGEST_BYTES: usize = 8 << 20;

    /// Keeps what [`Client::plan`] gave for `request`, unless that was refused.
    pub fn new(request: &Request, planned: &Report) -> Option<Self> {
        let is_plan = planned.outcome == Outcome::Planned && planned.plan_digest.is_some();
        is_plan.then(|| Self { request: request.clone(), planned: planned.clone() })
    }

    /// The text of its file. That has a checksum, which shows an accident but not a forgery.
    pub fn to_json(&self) -> String {
        let contents = json!(self);
        // A number may read back a little differently, so the checksum is that of what a reader gets.
        let as_read = serde_json::from_str(&contents.to_string()).unwrap_or_default();
        format!("{:#}\n", json!({ FORMAT_FIELD: FORMAT, "checksum": checksum(&as_read), "contents": contents }))
    }

    /// Whether these bytes begin as a saved plan does, even a damaged one.
    pub fn is_in(bytes: &[u8]) -> bool {
        UTF_8.decode(&bytes[..bytes.len().min(128)]).0.contains(FORMAT_FIELD)
    }

    /// Reads a file that [`to_json`](Self::to_json) made. It fails for one that has been edited or damaged.
    pub fn from_json(bytes: &[u8]) -> Result<Self> {
        let damaged = |why: String| Error::usage("The saved plan has been edited or damaged", PLAN_AGAIN).detail(why);
        // An editor or PowerShell may have saved it again with a byte-order mark.
        let file: Value = match serde_json::from_str(&UTF_8.decode(bytes).0) {
            Err(error) if Self::is_in(bytes) => return Err(damaged(error.to_string())),
            read => read.unwrap_or_default(),
        };
        let Some(format) = file.get(FORMAT_FIELD) else {
            return Err(Error::usage("The file is not a saved plan", "Give `--plan` a file that `plan --out` wrote"));
        };
        if *format != FORMAT {
            let format = shortened(&format.to_string(), 20);
            let message = format!("The saved plan has format {format}, and this version reads only format {FORMAT}");
            return Err(Error::usage(message, "Use the version that saved it, or make the plan again"));
        }
        if file["checksum"] != checksum(&file["contents"]) {
            return Err(damaged("Its checksum does not match its contents".to_owned()));
        }
        let read = Self::deserialize(&file["contents"]).map_err(|error| damaged(error.to_string()))?;
        Self::new(&read.request, &read.planned).ok_or_else(|| damaged("It has no plan".to_owned()))
    }

    /// Its request, which is refused unless it still has this plan.
    pub fn request(&self) -> Request {
        let mut request = self.request.clone();
        request.common.options.expect_plan.clone_from(&self.planned.plan_digest);
        request
    }

    /// The plan as it was reviewed, with its account, region and warnings.
    pub fn planned(&self) -> &Report {
        &self.planned
    }

    /// The fields in which `request` is not the planned one, in lines like those of a plan's difference.
    fn difference_of(&self, request: &Request) -> Vec<String> {
        let fields = |request: &Request| {
            let common = Common { options: RunOptions::default(), ..request.common.clone() };
            json!(Request { common, ..request.clone() }).as_object().cloned().unwrap_or_default()
        };
        let (planned, given) = (fields(&self.request), fields(request));
        let names: BTreeSet<&String> = planned.keys().chain(given.keys()).collect();
        let mut lines = Vec::new();
        for name in names.into_iter().filter(|name| planned.get(*name) != given.get(*name)) {
            lines.extend(planned.get(name).map(|value| format!("- {name}: {value}")));
            lines.extend(given.get(name).map(|value| format!("+ {name}: {value}")));
        }
        lines
    }
}

fn checksum(contents: &Value) -> String {
    sha256(contents.to_string())
}

impl Client {
    /// Runs exactly this plan, and waits for the result. If today's plan is another, the change is refused, and the
    /// result has the difference.
    pub async fn run_plan(&self, saved: &SavedPlan) -> Result<Report> {
        let request = saved.request();
        match self.refusal_of_plan(saved, &request) {
            Some(refusal) => Ok(refusal),
            None => Ok(self.with_plan_difference(self.run(&request).await?, saved.planned()).await),
        }
    }

    /// Refuses a plan that was made in another account or region, or for another request than this.
    pub fn refusal_of_plan(&self, saved: &SavedPlan, request: &Request) -> Option<Report> {
        let guards = [
            (
                "account",
                "WrongAccount",
                saved.planned.account.as_deref().unwrap_or_default(),
                self.place.account.as_str(),
            ),
            ("region", "WrongRegion", saved.planned.region.as_deref().unwrap_or_default(), self.place.region.as_str()),
        ];
        let mut reasons = Vec::new();
        for (field, code, planned, actual) in guards.into_iter().filter(|(.., planned, actual)| planned != actual) {
            let message = format!("The plan was made for {field} `{planned}`, but this is `{actual}`");
            reasons
                .push(error::Error::conflict(code, message).hint("Check the profile and region that you run it with"));
        }
        let plan_difference = saved.difference_of(request);
        if !plan_difference.is_empty() {
            let reason = error::Error::conflict(PLAN_CHANGED, "The request is not the one that was planned");
            reasons.push(reason.hint("Plan this request, and have that plan reviewed"));
        }
        (!reasons.is_empty()).then(|| Report {
            workflow: Some(request.workflow.clone()),
            account: Some(self.place.account.clone()),
            region: Some(self.place.region.clone()),
            plan_difference,
            ..Report::new(Outcome::Refused, self.engine(), self.now()).because("Open", reasons)
        })
    }

    /// Adds to the refusal of a changed plan how that differs from the `reviewed` one. Any other result stays as it is.
    pub async fn with_plan_difference(&self, mut report: Report, reviewed: &Report) -> Report {
        let has_changed = report.reasons.iter().any(|reason| reason.code == PLAN_CHANGED);
        if !has_changed || !report.plan_difference.is_empty() {
            return report;
        }
        // A long plan does not fit in the cause of a failed execution, but the ledger has it.
        if let (None, Some(id)) = (&report.plan, &report.id) {
            report.plan = self.ledger.result(id).await.ok().and_then(|whole| whole.plan);
        }
        let both = report.plan.iter().zip(&reviewed.plan);
        report.plan_difference = both.flat_map(|(now, then)| now.difference_from(then)).collect();
        report.names = reviewed.names.clone().into_iter().chain(std::mem::take(&mut report.names)).collect();
        report
    }
}
