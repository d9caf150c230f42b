//! `doctor`.

use serde_json::json;
use stepback_client::Result;
use stepback_client::installation::Health;

use crate::session::Session;
use crate::status::Status;
use crate::terminal;

pub async fn examine(session: &Session) -> Result<Status> {
    let findings = session.doctor().await;
    let is_healthy = findings.iter().all(|finding| finding.status != Health::Problem);
    if session.options.json {
        let place = session.place();
        terminal::print_json(
            &json!({ "healthy": is_healthy, "engine": session.engine(), "account": place.account, "region": place.region, "checks": findings }),
        );
    } else {
        let rows = findings.into_iter().map(|one| vec![one.status.to_string(), one.check.to_owned(), one.message]);
        terminal::print(terminal::table("", &rows.collect::<Vec<_>>()));
    }
    Ok(u8::from(!is_healthy))
}
