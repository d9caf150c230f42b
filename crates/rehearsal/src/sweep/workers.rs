//! Spreads work over all cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, thread};

/// As much as a main thread has, since the SDK's futures nest deeply.
const STACK_BYTES: usize = 8 << 20;

/// The results are in the order of the items. The first error ends the work.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> io::Result<R> + Sync) -> io::Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let take = || {
        let index = next.fetch_add(1, Ordering::Relaxed);
        Some((index, items.get(index)?))
    };
    let worker = || -> io::Result<Vec<(usize, R)>> {
        let results = std::iter::from_fn(take).map(|(index, item)| Ok((index, work(item)?)));
        results.collect::<io::Result<_>>().inspect_err(|_| next.store(items.len(), Ordering::Relaxed))
    };
    let count = thread::available_parallelism().map_or(1, usize::from).min(items.len());
    let mut results = thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, worker);
        let mut results = Vec::new();
        for thread in (0..count).map(spawn).collect::<io::Result<Vec<_>>>()? {
            results.extend(thread.join().map_err(|_| io::Error::other("a trial crashed"))??);
        }
        io::Result::Ok(results)
    })?;
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
