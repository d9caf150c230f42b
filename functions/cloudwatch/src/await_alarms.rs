//! Watches the alarms for their period, and fails if one fires.

use aws_sdk_cloudwatch::primitives::DateTime;
use aws_sdk_cloudwatch::types::HistoryItemType;
use serde_json::Value;
use stepback_action::{Action, Context, JobInput, LedgerAccess, Pause, Permission, Spec, Turn};
use stepback_aws::Classify;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::journal::{Entry, Receipt, Status};
use stepback_model::request::RollbackAlarms;
use stepback_model::text::listed;
use stepback_model::time::{Seconds, Timestamp};

use crate::cloudwatch;
use crate::inspect_alarms::{PERMISSIONS, both_types, read};

const POLL_SECONDS: u32 = 20;

pub struct AwaitAlarms;

impl Action for AwaitAlarms {
    const SPEC: Spec = Spec::new("AwaitAlarms", "Watches the alarms, and fails if one fires")
        .needs(&[PERMISSIONS, Permission::reads(&["cloudwatch:DescribeAlarmHistory"])])
        .ledger(LedgerAccess::Write)
        .slow();
    type Input = JobInput;
    type Output = Pause;

    async fn run(cx: &Context, input: JobInput) -> Result<Pause> {
        Turn::take(cx, input, await_alarms).await
    }
}

async fn await_alarms(mut turn: Turn<'_>) -> Result<Pause> {
    if turn.journal.point_of_no_return().is_some() || !has_changed_anything(&turn).await? {
        return Ok(Pause::default());
    }
    let cx = turn.cx;
    let RollbackAlarms { names, period } = turn.op()?;
    // A resumed change is watched afresh.
    let since =
        match turn.entry().and_then(|entry| entry.receipt.quiet_since).filter(|since| *since >= turn.head.owned_at) {
            Some(since) => since,
            None => {
                let receipt = Receipt { quiet_since: Some(turn.began), ..Receipt::default() };
                turn.enter(Entry { status: Status::Void, receipt, ..turn.entry_to_edit() }).await?;
                turn.began
            }
        };
    let (alarms, left) = (read(cx, &names).await?, Seconds::between(turn.began, period.after(since)));
    for name in &names {
        let unwatchable = || {
            Error::new(
                Kind::Drifted,
                "AlarmNotFound",
                format!("Alarm `{name}` has been deleted, and can no longer be watched"),
            )
        };
        let firing = alarms.get(name).ok_or_else(unwatchable)?.clone();
        // One that fired and recovered between two looks shows only in its history.
        if let Some(reason) = if firing.is_none() && left.0 == 0 { fired_since(cx, name, since).await? } else { firing }
        {
            let error =
                Error::new(Kind::Failed, "AlarmFired", format!("Alarm `{name}` fired after the change: {reason}"));
            return Err(error.hint("Find out whether the change caused it before you try again"));
        }
    }
    Ok(Pause { wait: left.0.min(POLL_SECONDS), note: format!("Watching {} for {period}", listed(&names)) })
}

/// A transaction's last step is given the watch even if it turns out that no step had work.
async fn has_changed_anything(turn: &Turn<'_>) -> Result<bool> {
    let Some(within) =
        turn.change.request.common.options.within.as_ref().filter(|_| turn.journal.last_write().is_none())
    else {
        return Ok(true);
    };
    let is_own_work_ahead = turn.cx.ledger.plan(&turn.change.id).await?.steps.len() > 1;
    Ok(is_own_work_ahead || !turn.cx.ledger.journal(&within.transaction).await?.net_effects().is_empty())
}

async fn fired_since(cx: &Context, name: &str, since: Timestamp) -> Result<Option<String>> {
    let call = cloudwatch(cx)
        .describe_alarm_history()
        .alarm_name(name)
        .set_alarm_types(both_types())
        .history_item_type(HistoryItemType::StateUpdate);
    let mut items = call.start_date(DateTime::from_millis(since.as_millisecond())).into_paginator().items().send();
    while let Some(item) = items.try_next().await.classify()? {
        let data: Value = serde_json::from_str(item.history_data().unwrap_or_default()).unwrap_or_default();
        if data["newState"]["stateValue"] == "ALARM" {
            return Ok(Some(data["newState"]["stateReason"].as_str().unwrap_or_default().to_owned()));
        }
    }
    Ok(None)
}
