//! Ending a task's sleep.

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use futures::task::ArcWake;
use tokio::sync::Notify;

/// Asks one task for another pass.
#[derive(Clone, Default)]
pub struct Waker(Arc<Notify>);

impl Waker {
    pub fn wake(&self) {
        self.0.notify_one();
    }

    /// Returns when woken, also if that was during the last pass, or at the alarm.
    pub async fn woken(&self, alarm: Option<Instant>) {
        match alarm {
            Some(alarm) => drop(tokio::time::timeout_at(alarm.into(), self.0.notified()).await),
            None => self.0.notified().await,
        }
    }

    /// Returns once nothing has woken the task for this long, so that one pass serves a burst of events.
    pub async fn settle(&self, quiet: Duration) {
        while tokio::time::timeout(quiet, self.0.notified()).await.is_ok() {}
    }

    /// To poll a stream with, so that its next item wakes the task.
    pub fn for_polling(&self) -> std::task::Waker {
        futures::task::waker(Arc::new(self.clone()))
    }
}

impl ArcWake for Waker {
    fn wake_by_ref(this: &Arc<Self>) {
        this.0.notify_one();
    }
}

/// Tasks to wake at the next change, once.
#[derive(Default)]
pub struct Listeners(Vec<Weak<Notify>>);

impl Listeners {
    pub fn add(&mut self, waker: &Waker) {
        let waker = Arc::downgrade(&waker.0);
        self.0.retain(|other| other.strong_count() > 0 && !other.ptr_eq(&waker));
        self.0.push(waker);
    }

    pub fn wake(&mut self) {
        std::mem::take(&mut self.0).iter().filter_map(Weak::upgrade).for_each(|notify| notify.notify_one());
    }
}
