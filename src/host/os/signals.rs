//! Putting off the signals that end a process, until its unfinished files are gone.

use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::{flag, low_level};

static ENDS_AT_ONCE: AtomicBool = AtomicBool::new(true);
/// The signal that has come, or 0.
static DEFERRED: AtomicUsize = AtomicUsize::new(0);

/// Runs `work`, and only then lets a signal that came meanwhile end the process.
pub(crate) fn deferring_signals<T>(work: impl FnOnce() -> T) -> T {
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(|| {
        for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ] {
            // Without its handlers, a signal ends the process as it always does.
            if !is_ignored(signal)
                && flag::register_conditional_default(signal, &ENDS_AT_ONCE).is_ok()
            {
                let _ = flag::register_usize(signal, &DEFERRED, signal as usize);
            }
        }
    });
    ENDS_AT_ONCE.store(false, SeqCst);
    let outcome = work();
    ENDS_AT_ONCE.store(true, SeqCst);
    if is_signal_deferred() {
        let _ = low_level::emulate_default_handler(DEFERRED.load(SeqCst) as i32);
    }
    outcome
}

/// Whether the work under `deferring_signals` should give up.
pub(crate) fn is_signal_deferred() -> bool {
    DEFERRED.load(SeqCst) != 0
}

/// As SIGHUP is under nohup.
#[allow(unsafe_code)]
pub(super) fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
