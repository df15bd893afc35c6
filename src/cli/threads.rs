//! The pool of threads behind `parallel`.

use std::io;
use std::sync::mpsc::channel;

use rayon::{ThreadBuilder, ThreadPoolBuilder};

/// The number of threads to use; none or 0 asks for one for each processor.
pub(super) fn count(wanted: Option<usize>) -> usize {
    /// More would only cost memory, and could exhaust the system's threads.
    const MOST: usize = 256;
    let processors = || std::thread::available_parallelism().map_or(1, usize::from);
    wanted.filter(|&threads| threads > 0).unwrap_or_else(processors).min(MOST).min(affordable())
}

/// Under `ulimit -v`, the threads' stacks and heaps must leave room for the data.
fn affordable() -> usize {
    #[cfg(target_os = "linux")]
    if let Some(bytes) = rustix::process::getrlimit(rustix::process::Resource::As).current {
        return usize::try_from(bytes >> 28).unwrap_or(usize::MAX).max(1);
    }
    usize::MAX
}

/// Rayon panics if the system refuses it a thread, so they are all started first. If one cannot be
/// had, the others end too, and this thread does all the work.
pub(super) fn start_pool(threads: usize) -> io::Result<()> {
    let start = |_| {
        let (sender, receiver) = channel::<ThreadBuilder>();
        let work = move || receiver.recv().into_iter().for_each(ThreadBuilder::run);
        std::thread::Builder::new().spawn(work).ok().map(|thread| (sender, thread))
    };
    let started: Vec<_> = (0..threads).filter(|_| threads > 1).map_while(start).collect();
    if started.len() < threads {
        for (sender, thread) in started {
            drop(sender);
            drop(thread.join());
        }
        crate::parallel::do_without_pool();
        return Ok(());
    }
    let hand_over = |worker: ThreadBuilder| {
        started[worker.index()].0.send(worker).map_err(|_| io::ErrorKind::BrokenPipe.into())
    };
    let pool = ThreadPoolBuilder::new().num_threads(threads).spawn_handler(hand_over);
    pool.build_global().map_err(io::Error::other)
}
