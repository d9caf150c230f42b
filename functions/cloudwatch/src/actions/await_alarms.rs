//! Watches the alarms for their period, and fails if one fires. Without alarms it only waits.

use stepback_core::{Action, Attempt, Context, JobInput, LedgerAccess, Pause, Permission, Spec};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::journal::{Entry, Note, Receipt, Status};
use stepback_model::request::RollbackAlarms;
use stepback_model::text::listed;
use stepback_model::time::{Seconds, Timestamp};

use crate::read;

const POLL_SECONDS: u32 = 20;
/// When the watch began.
const WATCHED_SINCE: Note<Timestamp> = Note::named("quiet_since");

pub struct AwaitAlarms;

impl Action for AwaitAlarms {
    const SPEC: Spec = Spec::new("AwaitAlarms", "Watches the alarms, and fails if one fires")
        .needs(&[read::PERMISSIONS, Permission::reads(&["cloudwatch:DescribeAlarmHistory"])])
        .ledger(LedgerAccess::Write)
        .slow();
    type Input = JobInput<RollbackAlarms>;
    type Output = Pause;

    async fn run(cx: &Context, input: Self::Input) -> Result<Pause> {
        Attempt::take(cx, input, await_alarms).await
    }
}

async fn await_alarms(mut attempt: Attempt<'_>, RollbackAlarms { names, period }: RollbackAlarms) -> Result<Pause> {
    if attempt.journal.point_of_no_return().is_some() || !has_changed_anything(&attempt).await? {
        return Ok(Pause::default());
    }
    let cx = attempt.cx;
    // A workflow may plan further watches, and need not name the alarms for those.
    let names = attempt.change.request.common.rollback_alarms.as_ref().map_or(names, |own| own.names.clone());
    // A resumed change is watched afresh.
    let noted = attempt.entry().and_then(|entry| WATCHED_SINCE.get(&entry.receipt));
    let since = match noted.filter(|since| *since >= attempt.header.owned_at) {
        Some(since) => since,
        None => {
            let mut receipt = Receipt::default();
            WATCHED_SINCE.set(&mut receipt, &attempt.began);
            attempt.enter(Entry { status: Status::Void, receipt, ..attempt.entry_to_edit() }).await?;
            attempt.began
        }
    };
    let (alarms, left) = (read::alarms(cx, &names).await?, Seconds::between(attempt.began, period.after(since)));
    for name in &names {
        let Some(firing) = alarms.get(name).cloned() else {
            let message = format!("Alarm `{name}` has been deleted, and can no longer be watched");
            return Err(Error::new(Kind::Drifted, "AlarmNotFound", message));
        };
        // One that fired and recovered between two looks shows only in its history.
        let fired = if firing.is_none() && left.0 == 0 { read::fired_since(cx, name, since).await? } else { firing };
        if let Some(reason) = fired {
            let error =
                Error::new(Kind::Failed, "AlarmFired", format!("Alarm `{name}` fired after the change: {reason}"));
            return Err(error.hint("Find out whether the change caused it before you try again"));
        }
    }
    let doing = if names.is_empty() { "Waiting".to_owned() } else { format!("Watching {}", listed(&names)) };
    Ok(Pause { wait: left.0.min(POLL_SECONDS), note: format!("{doing} for {period}") })
}

/// A transaction's last step is given the watch even if it turns out that no step had work.
async fn has_changed_anything(attempt: &Attempt<'_>) -> Result<bool> {
    let Some(within) = attempt.change.within().filter(|_| attempt.journal.last_write().is_none()) else {
        return Ok(true);
    };
    let is_own_work_ahead = attempt.cx.ledger.plan(&attempt.change.id).await?.steps.len() > 1;
    Ok(is_own_work_ahead
        || !attempt.cx.ledger.journal(&within.transaction).await?.net_effects(attempt.cx.workflows).is_empty())
}
