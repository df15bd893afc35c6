//! A progress line on a terminal, for work that takes over half a second.

use std::io::{self, IsTerminal};
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const DELAY: Duration = Duration::from_millis(500);

static BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);

pub(crate) fn during<T>(work: impl FnOnce() -> T) -> T {
    if io::stderr().is_terminal() {
        stage("working", None);
        // Without a thread there is no progress line, which is no reason to fail.
        let _ = std::thread::Builder::new().spawn(|| {
            std::thread::sleep(DELAY);
            if !BAR.is_finished() {
                BAR.set_draw_target(ProgressDrawTarget::stderr());
                BAR.enable_steady_tick(Duration::from_millis(100));
            }
        });
    }
    let result = work();
    end();
    result
}

/// Names the work now under way and, if known, its number of steps.
pub(crate) fn stage(label: &'static str, steps: Option<usize>) {
    let template = match steps {
        Some(_) => "{spinner} {msg} {bar:30} {pos}/{len} {elapsed}",
        None => "{spinner} {msg} {elapsed}",
    };
    BAR.set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
    BAR.set_message(label);
    BAR.set_length(steps.unwrap_or(0) as u64);
    BAR.set_position(0);
}

pub(crate) fn step() {
    BAR.inc(1);
}

/// Takes the line away while something else is printed.
pub(crate) fn suspend<T>(print: impl FnOnce() -> T) -> T {
    BAR.suspend(print)
}

/// Takes the line away for good, because the terminal is needed for something else.
pub(crate) fn end() {
    BAR.finish_and_clear();
}
