//! Giving the memory that a burst of work took back to the system.

use std::time::Duration;

use tokio::sync::Notify;

const LULL: Duration = Duration::from_millis(100);

/// Makes all threads allocate from one heap, of which [`release_in_lulls`] can then give back every free page. It must
/// run before the first thread starts.
#[allow(unsafe_code, reason = "there is no safe interface to mallopt")]
pub fn share_one_heap() {
    // SAFETY: it takes no pointer, and no other thread is there to read the setting while it changes.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Releases free memory in each lull after `worked` is notified. Never returns.
pub async fn release_in_lulls(worked: &Notify) {
    loop {
        worked.notified().await;
        while tokio::time::timeout(LULL, worked.notified()).await.is_ok() {}
        release();
    }
}

/// glibc by itself returns only what is free at the very top of its heap.
#[allow(unsafe_code, reason = "there is no safe interface to malloc_trim")]
fn release() {
    // SAFETY: it takes no pointer, and glibc allows it at any time, on any thread.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}
