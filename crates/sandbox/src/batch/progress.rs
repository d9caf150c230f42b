//! What Batch does by itself: statuses settle, and jobs arrive, start and end.

use std::time::Duration;

use jiff::Timestamp;

use crate::conditions::delay;
use crate::resources::batch::{Batch, JobState, Life, Status};
use crate::world::World;

pub fn next_due(batch: &Batch) -> Option<Timestamp> {
    let environments = batch.environments.values().map(|environment| &environment.life);
    let lives = environments.chain(batch.queues.values().map(|queue| &queue.life));
    lives.filter_map(|life| life.until).chain(batch.jobs.values().filter_map(|job| job.until)).min()
}

/// Moves a resource to its next status if that is due. Returns false once it is no longer listed.
fn settle(life: &mut Life, now: Timestamp, unlisted_at: Timestamp) -> bool {
    if life.until.is_some_and(|until| until <= now) {
        (life.status, life.until) = match life.status {
            Status::Deleted => return false,
            Status::Deleting => (Status::Deleted, Some(unlisted_at)),
            _ if life.defect.is_some() => (Status::Invalid, None),
            _ => (Status::Valid, None),
        };
    }
    true
}

pub fn apply_due_changes(world: &mut World) {
    let now = world.now();
    if next_due(&world.resources().batch).is_none_or(|due| due > now) {
        return;
    }
    let unlisted_at = world.later(delay::BATCH_DELETION);
    let batch = &mut world.resources_mut().batch;
    batch.environments.retain(|_, environment| settle(&mut environment.life, now, unlisted_at));
    batch.queues.retain(|_, queue| settle(&mut queue.life, now, unlisted_at));
    for job in batch.jobs.values_mut().filter(|job| job.until.is_some_and(|until| until <= now)) {
        job.until = None;
        job.state = match job.state {
            JobState::Expected if batch.queues.get(&job.queue).is_some_and(|queue| queue.life.is_usable()) => {
                JobState::Runnable
            }
            JobState::Expected => JobState::Rejected,
            _ if job.fails => JobState::Failed,
            _ => JobState::Succeeded,
        };
    }
    place_jobs(world);
}

/// Capacity is not simulated: a job starts at once on its queue's first usable environment.
pub fn place_jobs(world: &mut World) {
    let (all, now) = (world.account.resources.clone(), world.now());
    for (id, job) in all.batch.jobs.iter().filter(|(_, job)| job.state == JobState::Runnable) {
        let Some(environment) = all.batch.queues.get(&job.queue).and_then(|queue| all.batch.serving(queue)) else {
            continue;
        };
        world.resources_mut().batch.jobs.entry(id.clone()).and_modify(|job| {
            (job.state, job.environment) = (JobState::Running, Some(environment.clone()));
            job.until = now.checked_add(Duration::from_secs(job.seconds.into())).ok();
        });
    }
}
