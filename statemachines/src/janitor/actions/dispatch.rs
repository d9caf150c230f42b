//! One round of the deletions: notes those that have ended, and names the next to start.

use serde::Deserialize;
use serde_json::json;
use stepback_core::{Action, Child, Context, LedgerAccess, Round, RoundInput, Spec};
use stepback_model::change::Change;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::ids::ChangeId;
use stepback_model::journal::{Entry, Journal, Receipt, Status};
use stepback_model::report::Outcome;
use stepback_model::request::{Origin, Trigger};
use stepback_model::time::Seconds;

use crate::janitor::deletion::{DELETIONS, Deletion};

/// This stays within EC2's burst allowance for deleting NAT gateways.
const MOST_AT_ONCE: usize = 10;
/// No deletion is started after this many rounds, because an execution's history holds only 25,000 events.
const MOST_ROUNDS: u32 = 300;
/// A change that is not in the ledger after this long was never opened.
const LONGEST_OPENING: Seconds = Seconds::minutes(5);
/// After this long the run stops waiting for a deletion, which goes on by itself.
const LONGEST_DELETION: Seconds = Seconds::minutes(120);

/// The run's journal has an entry for each deletion that was started. It is `Unknown` while the deletion runs, and
/// then `Done` or `Void`.
pub struct DispatchDeletions;

#[derive(Deserialize)]
pub struct DispatchInput {
    #[serde(flatten)]
    round: RoundInput,
    /// How many rounds there have been.
    number: u32,
}

impl Action for DispatchDeletions {
    const SPEC: Spec = Spec::new("DispatchDeletions", "Follows the deletions, and names the next to start")
        .ledger(LedgerAccess::Write)
        .slow();
    type Input = DispatchInput;
    type Output = Round;

    async fn run(cx: &Context, DispatchInput { round, number }: DispatchInput) -> Result<Round> {
        let (change, now) = (&round.change, cx.now());
        let header = cx.ledger.fence(change).await?;
        let deletions: Vec<Deletion> = cx.ledger.list(&change.id, DELETIONS).await?;
        let mut journal = cx.ledger.journal(&change.id).await?;
        // Whoever stops the execution wants nothing more deleted, so recovery only waits for the running deletions.
        let may_start = !round.is_recovery && header.check_may_go_on(now).is_ok() && number < MOST_ROUNDS;
        let (mut starts, mut running) = (Vec::new(), Vec::<&Deletion>::new());

        for (position, deletion) in deletions.iter().enumerate() {
            let key = Deletion::step(position);
            let Some(mut entry) = journal.get(&key).filter(|entry| entry.status == Status::Unknown).cloned() else {
                continue;
            };
            let child = child(cx, &round, position, deletion);
            match follow(cx, &round, &child, &entry).await? {
                DeletionState::Unopened => {
                    starts.extend(may_start.then_some(child));
                    running.push(deletion);
                }
                DeletionState::Running => running.push(deletion),
                DeletionState::Ended { failure } => {
                    entry.status = if failure.is_none() { Status::Done } else { Status::Void };
                    (entry.receipt.failure, entry.at) = (failure, now);
                    cx.ledger.enter(&mut journal, &key, entry).await?;
                }
            }
        }
        for (position, deletion) in deletions.iter().enumerate().filter(|_| may_start) {
            let would_collide = running.iter().any(|other| other.locks.iter().any(|key| deletion.locks.contains(key)));
            if running.len() < MOST_AT_ONCE && !would_collide && is_next(&journal, position, deletion) {
                let child = child(cx, &round, position, deletion);
                let receipt = Receipt { id: Some(child.name.clone()), ..Receipt::default() };
                let entry = Entry { status: Status::Unknown, receipt, ..Entry::blank(journal.next_sequence(), now) };
                cx.ledger.enter(&mut journal, &Deletion::step(position), entry).await?;
                starts.push(child);
                running.push(deletion);
            }
        }
        if running.is_empty() {
            return Ok(Round::finished());
        }
        let quiet = journal.0.values().map(|entry| entry.at).max().map_or(0, |last| Seconds::between(last, now).0);
        Ok(Round::going_on(starts, quiet, format!("Deletions under way: {}", running.len())))
    }
}

/// Whether the deletion has not been started yet, and all those that it waits for have succeeded.
fn is_next(journal: &Journal, position: usize, deletion: &Deletion) -> bool {
    journal.get(&Deletion::step(position)).is_none()
        && deletion.after.iter().all(|earlier| journal.done(&Deletion::step(*earlier)).is_some())
}

/// The execution that carries out a deletion.
fn child(cx: &Context, round: &RoundInput, position: usize, deletion: &Deletion) -> Child {
    let Change { id, started_at, request, .. } = &round.change;
    let (name, mut input) = (id.child(*started_at, position), deletion.request.clone());
    input["id"] = json!(name);
    input["settle"] = json!(request.common.settle);
    let origin = Origin::trigger(Trigger::Janitor, id).with_reason_of(&request.common.options.origin);
    Child::new(&round.place(cx), &deletion.workflow, name.as_str(), &origin.sign(input))
}

/// How far a deletion has come since it was entered in the journal.
enum DeletionState {
    /// The ledger does not have its change yet. Its execution may never have been started.
    Unopened,
    Running,
    /// Without a failure, the resource is gone.
    Ended {
        failure: Option<Error>,
    },
}

async fn follow(cx: &Context, round: &RoundInput, child: &Child, entry: &Entry) -> Result<DeletionState> {
    let failed = |code: &str, why: &str| DeletionState::Ended { failure: Some(Error::new(Kind::Failed, code, why)) };
    let waited = Seconds::between(entry.at, cx.now());
    let Some(header) = cx.ledger.header(&ChangeId::from(child.name.as_str())).await? else {
        return Ok(match round.start_failure(child) {
            Some(error) => DeletionState::Ended { failure: Some(error) },
            None if waited > LONGEST_OPENING => failed("NotOpened", "Its execution never opened a change"),
            None => DeletionState::Unopened,
        });
    };
    Ok(match (header.outcome, &header.cause) {
        _ if header.is_active() && waited > LONGEST_DELETION => failed("StillRunning", "It is still running"),
        _ if header.is_active() => DeletionState::Running,
        (Some(Outcome::Done | Outcome::Unchanged), _) => DeletionState::Ended { failure: None },
        (_, Some(cause)) => {
            failed(&cause.error.code, &format!("It ended `{}`: {}", header.status(), cause.error.message))
        }
        (_, None) => failed("Failed", &format!("It ended `{}`", header.status())),
    })
}
