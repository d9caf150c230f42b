//! Lists the account into the ledger, as much at a time as one call of a function can.

use serde::Deserialize;
use stepback_core::{Action, Context, LedgerAccess, Spec};
use stepback_ec2::read::{listing, subnet_users};
use stepback_model::change::Change;
use stepback_model::error::Result;
use stepback_model::time::Seconds;

use crate::janitor::survey::Cursor;

/// No page is begun after this long. The last page, and saving all of them, must fit in the rest of the time-out.
const BUDGET: Seconds = Seconds(25);
const MOST_AT_ONCE: usize = 5000;

/// The state machine calls this again until the cursor has reached the end.
pub struct Survey;

#[derive(Deserialize)]
pub struct SurveyInput {
    change: Change,
    cursor: Cursor,
}

impl Action for Survey {
    const SPEC: Spec = Spec::new("Survey", "Lists the next part of the account into the ledger")
        .needs(&[
            listing::SURVEY_PERMISSIONS,
            listing::CONTENT_PERMISSIONS,
            stepback_batch::read::listing::PERMISSIONS,
            subnet_users::PERMISSIONS,
        ])
        .ledger(LedgerAccess::Write)
        .slow();
    type Input = SurveyInput;
    type Output = Cursor;

    async fn run(cx: &Context, SurveyInput { change, mut cursor }: SurveyInput) -> Result<Cursor> {
        let (request, deadline) = (change.request.own_fields()?, BUDGET.after(cx.now()));
        cx.ledger.fence(&change).await?.check_may_go_on(cx.now())?;
        let (mut found, mut has_advanced) = (Vec::new(), false);
        while !cursor.is_through && found.len() < MOST_AT_ONCE && cx.now() < deadline {
            match cursor.advance(cx, &request).await {
                Ok(more) => found.extend(more),
                Err(error) if !has_advanced => return Err(error),
                // What has been read so far is saved. If the error lasts, the next call meets it again.
                Err(_) => break,
            }
            has_advanced = true;
        }
        cursor.save(&cx.ledger, &found).await?;
        Ok(cursor)
    }
}
