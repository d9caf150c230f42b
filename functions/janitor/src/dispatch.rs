//! One round of the deletions: notes those that have ended, and names the next to start.

use serde::Deserialize;
use serde_json::json;
use stepback_action::{Action, Child, Context, LedgerAccess, Round, RoundInput, Spec};
use stepback_ledger::OpenJournal;
use stepback_model::change::Change;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::ids::{ChangeId, StepKey};
use stepback_model::janitor::Deletion;
use stepback_model::journal::{Entry, Receipt, Status};
use stepback_model::report::Outcome;
use stepback_model::time::Seconds;

use crate::DELETIONS;

/// Within EC2's burst allowance for deleting NAT gateways.
const MOST_AT_ONCE: usize = 10;
/// Rounds cost history events, of which an execution has 25,000.
const MOST_ROUNDS: u32 = 300;
/// A change that is not in the ledger by then was never opened.
const LONGEST_OPENING: Seconds = Seconds::minutes(5);
/// After that a deletion goes on alone.
const LONGEST_DELETION: Seconds = Seconds::minutes(120);

pub struct DispatchDeletions;

#[derive(Deserialize)]
pub struct Input {
    #[serde(flatten)]
    round: RoundInput,
    number: u32,
}

pub fn key_of(position: usize) -> StepKey {
    StepKey::of("Delete", Some(&position.to_string()))
}

impl Action for DispatchDeletions {
    const SPEC: Spec = Spec::new("DispatchDeletions", "Follows the deletions, and names the next to start")
        .ledger(LedgerAccess::Write)
        .slow();
    type Input = Input;
    type Output = Round;

    async fn run(cx: &Context, Input { round: input, number }: Input) -> Result<Round> {
        let (change, now) = (&input.change, cx.now());
        let head = cx.ledger.fence(change).await?;
        let deletions: Vec<Deletion> = cx.ledger.list(&change.id, DELETIONS).await?;
        let mut journal = cx.ledger.journal(&change.id).await?;
        // Whoever stops the execution wants no more deleted, so recovery only sees the running ones out.
        let may_start = !input.is_recovery && head.check_may_go_on(now).is_ok() && number < MOST_ROUNDS;
        let (mut starts, mut running) = (Vec::new(), Vec::<&Deletion>::new());
        for (position, deletion) in deletions.iter().enumerate() {
            let key = key_of(position);
            let Some(entry) = journal.get(&key).filter(|entry| entry.status == Status::Unknown).cloned() else {
                continue;
            };
            let child = child(&input, cx, position, deletion);
            match follow(cx, &input, &child, &entry).await? {
                Standing::Ended(failure) => {
                    let (status, receipt) =
                        (if failure.is_none() { Status::Done } else { Status::Void }, entry.receipt.clone());
                    cx.ledger
                        .enter(
                            &mut journal,
                            &key,
                            Entry { status, receipt: Receipt { failure, ..receipt }, at: now, ..entry },
                        )
                        .await?;
                }
                standing => {
                    running.push(deletion);
                    starts.extend((standing == Standing::Unopened && may_start).then_some(child));
                }
            }
        }
        for (position, deletion) in deletions.iter().enumerate().filter(|_| may_start) {
            let would_collide = running.iter().any(|other| other.locks.iter().any(|key| deletion.locks.contains(key)));
            if running.len() < MOST_AT_ONCE && !would_collide && is_next(&journal, position, deletion) {
                let child = child(&input, cx, position, deletion);
                let receipt = Receipt { id: Some(child.name.clone()), ..Receipt::default() };
                let entry = Entry { status: Status::Unknown, receipt, ..Entry::blank(journal.next_sequence(), now) };
                cx.ledger.enter(&mut journal, &key_of(position), entry).await?;
                starts.push(child);
                running.push(deletion);
            }
        }
        let quiet = journal.0.values().map(|entry| entry.at).max().map_or(0, |last| Seconds::between(last, now).0);
        Ok(if running.is_empty() {
            Round::through()
        } else {
            Round::going_on(starts, quiet, format!("Deletions under way: {}", running.len()))
        })
    }
}

fn is_next(journal: &OpenJournal, position: usize, deletion: &Deletion) -> bool {
    journal.get(&key_of(position)).is_none()
        && deletion.after.iter().all(|earlier| journal.done(&key_of(*earlier)).is_some())
}

fn child(input: &RoundInput, cx: &Context, position: usize, deletion: &Deletion) -> Child {
    let Change { id, started_at, request, .. } = &input.change;
    let (name, mut document) = (id.child(*started_at, position), deletion.request.clone());
    document["id"] = json!(name);
    document["settle"] = json!(request.common.settle);
    Child::new(&input.place(cx), deletion.workflow, name.as_str(), &document)
}

#[derive(PartialEq)]
enum Standing {
    Unopened,
    Running,
    /// With the reason, unless the resource is gone.
    Ended(Option<Error>),
}

async fn follow(cx: &Context, input: &RoundInput, child: &Child, entry: &Entry) -> Result<Standing> {
    let failed = |code: &str, message: String| Standing::Ended(Some(Error::new(Kind::Failed, code, message)));
    let waited = Seconds::between(entry.at, cx.now());
    Ok(match cx.ledger.head(&ChangeId::from(child.name.as_str())).await? {
        None => match input.start_failure(child) {
            Some(error) => Standing::Ended(Some(error)),
            None if waited > LONGEST_OPENING => failed("NotOpened", "Its execution never opened a change".into()),
            None => Standing::Unopened,
        },
        Some(head) if head.is_active() && waited > LONGEST_DELETION => {
            failed("StillRunning", "It is still running".into())
        }
        Some(head) if head.is_active() => Standing::Running,
        Some(head) if matches!(head.outcome, Some(Outcome::Done | Outcome::Unchanged)) => Standing::Ended(None),
        Some(head) => match &head.cause {
            Some(cause) => failed(&cause.error.code, format!("It ended `{}`: {}", head.status(), cause.error.message)),
            None => failed("Failed", format!("It ended `{}`", head.status())),
        },
    })
}
