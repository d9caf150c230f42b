//! Checks an execution's input, and enters its change in the ledger.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stepback_action::{Action, Context, LedgerAccess, Spec};
use stepback_ledger::{Head, Phase};
use stepback_model::change::Change;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::ids::ChangeId;
use stepback_model::place::Place;
use stepback_model::report::{Engine, Outcome, Report};
use stepback_model::request::{self, Request, Workflow, invalid};
use stepback_model::text::sha256;
use stepback_model::time::{Seconds, Timestamp};

use crate::next::{Ended, Next, Stage};
use crate::{reopen, reports};

/// How long a request waits for the result of an earlier one with its id.
const LONGEST_WAIT: Seconds = Seconds::minutes(30);

pub struct Open;

#[derive(Deserialize)]
pub struct Input {
    workflow: Workflow,
    input: Value,
    execution: String,
    execution_name: String,
    started_at: Timestamp,
    /// Set on the second call for the undo of a held change, after the account has been inspected.
    #[serde(default)]
    is_checked: bool,
}

#[derive(Serialize)]
pub struct Opened {
    change: Option<Change>,
    #[serde(flatten)]
    next: Next,
    #[serde(flatten)]
    ended: Ended,
}

impl Opened {
    pub(crate) fn going_on(change: Change, next: Next) -> Self {
        Self { change: Some(change), next, ended: Ended::default() }
    }

    pub(crate) fn ended(ended: Ended) -> Self {
        Self { change: None, next: Next::to(Stage::End), ended }
    }
}

/// The execution that is being opened.
pub struct Execution<'a> {
    pub cx: &'a Context,
    pub arn: String,
    pub workflow: Workflow,
    pub account: String,
    pub region: String,
    pub started_at: Timestamp,
    default_id: ChangeId,
    is_quiet: bool,
}

impl Action for Open {
    const SPEC: Spec =
        Spec::new("Open", "Checks the request, and enters the change in the ledger").ledger(LedgerAccess::Write);
    type Input = Input;
    type Output = Opened;

    async fn run(cx: &Context, input: Input) -> Result<Opened> {
        let Place { account, region, .. } = Place::of_arn(&input.execution, &cx.settings.prefix);
        let name = &input.execution_name;
        let execution = Execution {
            cx,
            workflow: input.workflow,
            account,
            region,
            started_at: input.started_at,
            // Step Functions allows more in a name than is safe in a command.
            default_id: name.parse().unwrap_or_else(|_| sha256(name)[..32].into()),
            is_quiet: input.input["plan_only"] == true,
            arn: input.execution.clone(),
        };
        match request::Input::from_value(&input.input, input.workflow) {
            Err(problems) => Ok(execution.turn_away(None, Outcome::Invalid, problems)),
            Ok(request::Input::Request(request)) => execution.start(*request, None).await,
            Ok(request::Input::Undo { undo, options, accept }) => {
                reopen::undo(&execution, &undo, options, accept, input.is_checked).await
            }
            Ok(request::Input::Resume { resume }) => reopen::resume(&execution, &resume).await,
            Ok(request::Input::Abandon { abandon }) => reopen::abandon(&execution, &abandon).await,
            Ok(request::Input::Stop { stop }) => reopen::stop(&execution, &stop).await,
            Ok(request::Input::Recover { recover, epoch }) => reopen::recover(&execution, &recover, epoch).await,
        }
    }
}

impl Execution<'_> {
    /// A result for an execution that never got a change to work on.
    pub fn report(&self, id: Option<&ChangeId>, outcome: Outcome) -> Report {
        Report {
            id: Some(id.unwrap_or(&self.default_id).clone()),
            workflow: Some(self.workflow),
            account: Some(self.account.clone()),
            region: Some(self.region.clone()),
            started_at: self.started_at,
            ..Report::new(outcome, self.cx.settings.engine, self.cx.now())
        }
    }

    pub fn turn_away(&self, id: Option<&ChangeId>, outcome: Outcome, reasons: Vec<Error>) -> Opened {
        let report = self.report(id, outcome).because("Open", reasons);
        Opened::ended(if self.is_quiet { Ended::quiet(report) } else { Ended::published(report) })
    }

    pub fn still_running(&self, head: &Head) -> Opened {
        let hint = format!("Wait for it to end: `{}`", reports::command(self.cx, "show", &head.id, &self.region));
        let reason =
            Error::new(Kind::Busy, "StillRunning", format!("Change `{}` is still running", head.id)).hint(hint);
        // An event with this id would look like the end of the change that is running.
        Opened::ended(Ended::quiet(self.report(Some(&head.id), Outcome::Refused).because("Open", vec![reason])))
    }

    /// Opens a new change.
    pub async fn start(&self, request: Request, undoes: Option<ChangeId>) -> Result<Opened> {
        let id = request.common.options.id.clone().unwrap_or_else(|| self.default_id.clone());
        let misplaced = self.misplaced(&request);
        if !misplaced.is_empty() {
            return Ok(self.turn_away(Some(&id), Outcome::Refused, misplaced));
        }
        let fingerprint = undoes.as_ref().map_or_else(|| request.fingerprint(), Head::fingerprint_of_undo);
        let change = Change {
            id,
            epoch: 1,
            undoes,
            account: self.account.clone(),
            region: self.region.clone(),
            started_at: self.started_at,
            request,
            approval: None,
        };
        if change.plan_only() {
            return Ok(Opened::going_on(change, Next::to(Stage::Resolve)));
        }
        match self.cx.ledger.head(&change.id).await? {
            None => {
                self.cx
                    .ledger
                    .open(&Head::new(&change, &self.arn, self.cx.settings.engine, fingerprint), &change.request)
                    .await?
            }
            Some(head) if head.fingerprint != fingerprint => {
                let problem = invalid(
                    format!("The id `{}` belongs to a different request", change.id),
                    "Choose another id, or leave it out",
                );
                return Ok(Opened::ended(Ended::quiet(
                    self.report(Some(&change.id), Outcome::Invalid).because("Open", vec![problem]),
                )));
            }
            Some(head) if !head.is_active() => return self.replay(&head).await,
            Some(head) if head.owner != self.arn && self.cx.now() < LONGEST_WAIT.after(self.started_at) => {
                return Err(Error::new(
                    Kind::NotReady,
                    "StillRunning",
                    format!("Change `{}` is running already", head.id),
                ));
            }
            Some(head) if head.owner != self.arn => return Ok(self.still_running(&head)),
            Some(_) => {}
        }
        // `install` gives notice and then looks for open changes. With this order here, one always sees the other.
        let next = match self.upgrade_in_the_way(change.request.common.options.within.is_some()).await? {
            Some(reason) => {
                Next::verdict(reports::report(self.cx, &change, Outcome::Refused).because("Open", vec![reason]))
            }
            None => Next::to(Stage::Resolve),
        };
        Ok(Opened::going_on(change, next))
    }

    /// An execution keeps its definition, so one that waited for an upgrade would call functions of another version.
    pub async fn upgrade_in_the_way(&self, is_step: bool) -> Result<Option<Error>> {
        // A step's transaction is open, so the upgrade will give way.
        if is_step || self.cx.settings.engine == Engine::Direct {
            return Ok(None);
        }
        Ok(self.cx.ledger.upgrade_until(self.cx.now()).await?.map(|until| {
            Error::conflict("Upgrading", "stepback is being installed, upgraded or removed").hint(format!(
                "Try again when that has ended. If it was cut off, run `stepback install` again, or wait until {until:.0}"
            ))
        }))
    }

    /// The first result of a change that has ended, unless that result is no longer true.
    pub async fn replay(&self, head: &Head) -> Result<Opened> {
        let (id, ledger) = (&head.id, &self.cx.ledger);
        let mut undo = head.undone_by.clone();
        if undo.is_none() && head.outcome == Some(Outcome::Done) {
            // An undo that is running, stuck or abandoned has taken a part of it back.
            let has_begun = |other: &Head| other.undoes.as_ref() == Some(id) && other.planned_at.is_some();
            let has_written = |other: &Head| other.phase != Phase::Closed || other.abandoned;
            undo = ledger
                .heads()
                .await?
                .into_iter()
                .find(|other| has_begun(other) && has_written(other))
                .map(|undo| undo.id);
        }
        let report = match undo {
            Some(undo) => {
                let reason = Error::conflict("Undone", format!("Change `{id}` has run, and was undone by `{undo}`"));
                let reason = reason.hint("To make the change again, give the request a new id");
                self.report(Some(id), Outcome::Refused).because("Open", vec![reason])
            }
            None => Report { replayed: true, ..ledger.result(id).await? },
        };
        Ok(Opened::ended(Ended::quiet(report)))
    }

    fn misplaced(&self, request: &Request) -> Vec<Error> {
        let guards = [
            ("account", "WrongAccount", &request.common.account, &self.account),
            ("region", "WrongRegion", &request.common.region, &self.region),
        ];
        let broken = guards.into_iter().filter_map(|(field, code, wanted, actual)| {
            let wanted = wanted.as_ref().filter(|wanted| *wanted != actual)?;
            Some(
                Error::conflict(code, format!("The request is for {field} `{wanted}`, but this is `{actual}`"))
                    .hint("Check the profile and region that you run it with"),
            )
        });
        broken.collect()
    }
}
