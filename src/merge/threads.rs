//! Preparing inputs on several threads while committing them in order.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex};

use super::{Merger, Prepared};
use crate::error::{Error, Result};
use crate::parallel::Unpoisoned;

#[derive(Default)]
struct Queue {
    /// Prepared inputs that wait for those before them.
    ready: BTreeMap<usize, Result<Prepared>>,
    /// How many of them, or of the one being committed, hold a decoded profile.
    decoded: usize,
    next: usize,
    is_being_drained: bool,
}

/// Fills a buffer, which is reused, with an input and returns its weight.
type Load<'f> = &'f (dyn Fn(usize, &mut Vec<u8>) -> Result<NonZeroU64> + Sync);

impl Merger {
    /// Does what `add` on each of `count` inputs in turn would, and returns those that failed.
    pub(crate) fn add_all(
        &mut self,
        count: usize,
        threads: usize,
        load: Load<'_>,
    ) -> Vec<(usize, Error)> {
        let (shared, first) = (&self.shared, self.offered);
        self.offered += count;
        let threads = threads.clamp(1, count.max(1));
        let claimed = AtomicUsize::new(0);
        let (queue, has_room) = (Mutex::new(Queue::default()), Condvar::new());
        let outcome = Mutex::new((&mut self.total, Vec::new()));
        let is_decoded =
            |prepared: &Result<Prepared>| usize::from(matches!(prepared, Ok(Prepared::Decoded(_))));

        let work = |worker: usize| {
            let mut buffer = Vec::new();
            while let input = claimed.fetch_add(1, Ordering::Relaxed)
                && input < count
            {
                let prepared = load(input, &mut buffer)
                    .and_then(|weight| shared.prepare(&buffer, weight, worker));
                if claimed.load(Ordering::Relaxed) >= count {
                    buffer = Vec::new();
                }
                let mut waiting = queue.lock().unpoisoned();
                waiting.decoded += is_decoded(&prepared);
                waiting.ready.insert(input, prepared);
                // Whoever finds nobody committing does it, for as long as the next input is ready.
                if !std::mem::replace(&mut waiting.is_being_drained, true) {
                    while let next = waiting.next
                        && let Some(prepared) = waiting.ready.remove(&next)
                    {
                        drop(waiting);
                        let released = is_decoded(&prepared);
                        let (total, failures) = &mut *outcome.lock().unpoisoned();
                        let committed = prepared
                            .and_then(|prepared| total.commit(first + next, prepared, shared));
                        failures.extend(committed.err().map(|error| (next, error)));
                        waiting = queue.lock().unpoisoned();
                        waiting.next += 1;
                        waiting.decoded -= released;
                        has_room.notify_all();
                    }
                    waiting.is_being_drained = false;
                }
                drop(
                    has_room.wait_while(waiting, |waiting| waiting.decoded > threads).unpoisoned(),
                );
            }
        };
        std::thread::scope(|scope| {
            for worker in 1..threads {
                // If the system has no more threads to give, fewer do the work.
                let _ = std::thread::Builder::new().spawn_scoped(scope, move || work(worker));
            }
            work(0);
        });
        outcome.into_inner().unpoisoned().1
    }
}
