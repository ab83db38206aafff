//! Turns a panic in user code into a message with its location.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::{Arc, Once};
use std::time::Duration;

use super::site::Site;
use crate::engine::Severity;

/// How long the worker has to store an error before a panic aborts the process.
const LAST_WORDS: Duration = Duration::from_secs(5);

/// A task whose user code is running, with the latest panic there.
type Watched = (Arc<dyn Site>, Option<String>);

thread_local! {
    static WATCHED: RefCell<Option<Watched>> = const { RefCell::new(None) };
}

/// Runs `work`, and describes its panic if it has one.
pub(super) fn caught<T>(site: &Arc<dyn Site>, work: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            earlier(info);
            note(info);
        }));
    });
    let outer = WATCHED.replace(Some((site.clone(), None)));
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    let noted = WATCHED.replace(outer).and_then(|(_, noted)| noted);
    // The program may have put its own hook in place of ours.
    result.map_err(|payload| {
        noted.unwrap_or_else(|| {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            format!("panicked: {}", text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("?"))
        })
    })
}

fn note(info: &PanicHookInfo<'_>) {
    let _ = WATCHED.try_with(|watched| {
        let Some((site, noted)) = &mut *watched.borrow_mut() else { return };
        let location = info.location().map(ToString::to_string).unwrap_or_default();
        let message = format!("panicked at {location}: {}", info.payload_as_str().unwrap_or("?"));
        if cfg!(panic = "abort") {
            site.report(Severity::Fatal, message.clone());
            std::thread::sleep(LAST_WORDS);
        }
        *noted = Some(message);
    });
}
