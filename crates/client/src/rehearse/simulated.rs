//! Copies a sandbox's own account for a rehearsal.

use stepback_ledger::ItemWrite;
use stepback_local::Simulation;
use stepback_model::place::DEFAULT_PREFIX;
use stepback_model::revert::RevertStatus;
use stepback_rehearsal::ID;
use stepback_sandbox::Conditions;
use stepback_sandbox::resources::batch::{Batch, JobState};

use super::copy::Replica;
use crate::client::Client;
use crate::error::{Error, Result};
use crate::settings::Settings;

pub async fn copy(client: &Client, simulation: &Simulation) -> Result<Replica> {
    let mut account = simulation.with_account(|account| account.clone());
    forget_doomed_jobs(&mut account.resources_mut().batch);
    let (Settings { distribution, prefix, .. }, program) = (&client.settings, client.workflows().program);
    let settings = Settings { prefix: DEFAULT_PREFIX.to_owned(), ..client.settings.clone() };
    let copy = distribution.simulate(account.clone(), Conditions::default());
    let in_trials = Client::simulated(settings, &copy);
    // A trial's recovery would end the open change, and the checker would blame the trial for those writes.
    if let Some(open) = in_trials.ledger.open_headers().await?.iter().find(|header| header.is_active()) {
        let hint = format!("`{}` ends it", in_trials.command("recover"));
        return Err(Error::refused(format!("Change `{}` has not ended", open.id), hint));
    }
    if in_trials.header(&ID.into()).await?.is_some() {
        let message = format!("The sandbox has a change `{ID}`, and a rehearsal needs that id");
        return Err(Error::refused(message, format!("`{program} sandbox reset` starts afresh")));
    }
    // It would start the reverts that fall due, too. So the copy has none.
    for pending in in_trials.ledger.pending_reverts().await? {
        let Some(mut header) = in_trials.ledger.header(&pending.id).await? else { continue };
        header.settle_revert(RevertStatus::Kept, &ID.into());
        in_trials.ledger.commit(ItemWrite::header_with_revert(&header)).await?;
        account = copy.with_account(|account| account.clone());
    }
    if let Some(stack) = account.resources.stacks.values().find(|stack| stack.status.is_in_progress()) {
        let message = format!("Stack `{}` is {}", stack.name, stack.status);
        return Err(Error::refused(message, format!("`{program} sandbox serve` lets it settle")));
    }
    let other_ledger = format!("Trials use the ledger of `{DEFAULT_PREFIX}`, and not that of `{prefix}`");
    Ok(Replica { account, notes: (prefix != DEFAULT_PREFIX).then_some(other_ledger).into_iter().collect() })
}

/// The checker would blame this change for the jobs that an earlier change has left without a queue.
fn forget_doomed_jobs(Batch { jobs, queues, .. }: &mut Batch) {
    jobs.retain(|_, job| match job.state {
        JobState::Expected => queues.get(&job.queue).is_some_and(|queue| queue.life.is_usable()),
        state => state != JobState::Rejected,
    });
}
