//! Changes: their heads, and the request, plan and result that go with each.

use stepback_model::change::Change;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::ids::ChangeId;
use stepback_model::janitor::Doubt;
use stepback_model::plan::Plan;
use stepback_model::quota::Reservation;
use stepback_model::report::Report;
use stepback_model::request::{OnFailure, Request};
use stepback_model::stack::Claims;
use stepback_model::time::Timestamp;

use crate::item::{Key, Stored, Write};
use crate::{Head, Ledger, Phase};

const HEADS: &str = "changes";
/// One item for each change that is not closed, so that recovery need not read the whole history.
const OPEN: &str = "open";

pub(crate) fn head_key(id: &ChangeId) -> Key {
    Key::new(HEADS, id)
}

pub(crate) fn document_key(id: &ChangeId, name: &str) -> Key {
    Key::new(format!("change#{id}"), name)
}

fn missing(id: &ChangeId, what: &str) -> Error {
    Error::new(Kind::Failed, "DamagedLedger", format!("The ledger lacks the {what} of change `{id}`"))
        .hint("Restore the item by point-in-time recovery")
}

/// What goes into the ledger, all at once, when an execution is through with a change.
pub struct Ending<'a> {
    /// Already `Closed` or `Stuck`.
    pub head: Stored<Head>,
    pub report: &'a Report,
    /// Until when reads may lag behind the change's writes, if it made any.
    pub unsettled_until: Option<Timestamp>,
    /// The head of the change that this one has undone.
    pub undone: Option<Stored<Head>>,
    /// For the janitor, which looks for their twins.
    pub doubts: Vec<Doubt>,
    /// A stack's ARN, and its claims as they are from now on.
    pub claims: Option<(String, Stored<Claims>)>,
}

impl<'a> Ending<'a> {
    pub fn new(head: Stored<Head>, report: &'a Report) -> Self {
        Self { head, report, unsettled_until: None, undone: None, doubts: Vec::new(), claims: None }
    }
}

impl Ledger {
    pub async fn head(&self, id: &ChangeId) -> Result<Option<Stored<Head>>> {
        self.get(head_key(id)).await
    }

    /// Every change, oldest first.
    pub async fn heads(&self) -> Result<Vec<Head>> {
        let mut heads: Vec<Head> = self.query(HEADS).await?.into_iter().map(|(_, head)| head.value).collect();
        heads.sort_by_key(|head| head.started_at);
        Ok(heads)
    }

    /// Every change that is running or stuck.
    pub async fn open_heads(&self) -> Result<Vec<Head>> {
        let mut heads = Vec::new();
        for (id, _) in self.query::<()>(OPEN).await? {
            heads.extend(
                self.head(&id.as_str().into()).await?.map(|head| head.value).filter(|head| head.phase != Phase::Closed),
            );
        }
        Ok(heads)
    }

    /// The head, provided that the caller is still the one who may work on the change.
    pub async fn fence(&self, change: &Change) -> Result<Stored<Head>> {
        let head = self.head(&change.id).await?.filter(|head| head.epoch == change.epoch && head.is_active());
        head.ok_or_else(|| {
            Error::new(
                Kind::Fenced,
                "Fenced",
                format!("Change `{}` has ended, or has passed to another execution", change.id),
            )
        })
    }

    pub async fn open(&self, head: &Head, request: &Request) -> Result<()> {
        let id = &head.id;
        let request = Write::overwrite(document_key(id, "request"), request);
        self.commit(vec![Write::at_revision(head_key(id), head, 0), request, Write::overwrite(Key::new(OPEN, id), &())])
            .await
    }

    pub async fn save_head(&self, head: &Stored<Head>) -> Result<()> {
        self.put(head_key(&head.id), &head.value, Some(head.revision)).await
    }

    /// Saves the plan along with the head, and with the reservations if they are given.
    pub async fn save_plan(
        &self,
        head: &Stored<Head>,
        plan: &Plan,
        reservations: Option<&Stored<Vec<Reservation>>>,
    ) -> Result<()> {
        let mut writes =
            vec![Write::replace(head_key(&head.id), head), Write::overwrite(document_key(&head.id, "plan"), plan)];
        writes.extend(reservations.map(|reservations| Write::replace(crate::reservations::key(), reservations)));
        self.commit(writes).await
    }

    pub async fn end(&self, ending: Ending<'_>) -> Result<()> {
        let Ending { head, report, unsettled_until, undone, doubts, claims } = ending;
        let mut writes =
            vec![Write::replace(head_key(&head.id), &head), Write::overwrite(document_key(&head.id, "result"), report)];
        writes.push(Write::Delete(crate::heartbeats::key(&head.owner)));
        if head.phase == Phase::Closed {
            self.drop_reservations(&head.id).await?;
            writes.push(Write::Delete(Key::new(OPEN, &head.id)));
            writes.extend(crate::janitor::doubts_write(&head.id, &doubts));
            writes.extend(self.releases(&head, unsettled_until, report.ended_at).await?);
        }
        writes.extend(claims.map(|(stack, claims)| Write::replace(crate::stacks::claims_key(&stack), &claims)));
        writes.extend(undone.map(|undone| Write::replace(head_key(&undone.id), &undone)));
        self.commit(writes).await
    }

    /// Whether recovery may resume the change, because it is stuck only on errors that pass.
    pub async fn is_stuck_on_outage(&self, head: &Head) -> Result<bool> {
        // A step is resumed by its transaction.
        if head.phase != Phase::Stuck || head.within.is_some() {
            return Ok(false);
        }
        let result = self.result(&head.id).await?;
        let obstacles = result.obstacles();
        Ok(!obstacles.is_empty()
            && obstacles.iter().all(|cause| cause.error.passes())
            && self.request(&head.id).await?.common.on_failure != OnFailure::Hold)
    }

    pub async fn request(&self, id: &ChangeId) -> Result<Request> {
        self.get(document_key(id, "request")).await?.map(|stored| stored.value).ok_or_else(|| missing(id, "request"))
    }

    pub async fn plan(&self, id: &ChangeId) -> Result<Plan> {
        self.get(document_key(id, "plan")).await?.map(|stored| stored.value).ok_or_else(|| missing(id, "plan"))
    }

    pub async fn result(&self, id: &ChangeId) -> Result<Report> {
        self.get(document_key(id, "result")).await?.map(|stored| stored.value).ok_or_else(|| missing(id, "result"))
    }
}
