//! A thread for the parts of the sandbox that run in this process, so that they outlive any caller's runtime.

use std::{
    fs::File,
    os::fd::AsFd,
    thread::{self, JoinHandle},
};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use tokio::{
    runtime::{Builder, Handle},
    sync::oneshot,
    task,
};

use super::error::{Error, cannot};

pub struct Background {
    handle: Handle,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Background {
    pub fn start() -> Result<Self, Error> {
        let runtime = Builder::new_current_thread().enable_all().build().map_err(cannot("start a runtime"))?;
        let handle = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name("sandbox".into()).spawn(move || drop(runtime.block_on(stopped)));
        Ok(Self { handle, running: Some((stop, thread.map_err(cannot("start a thread"))?)) })
    }

    /// From now on, what runs here dials and listens in that network. A socket stays in the one where it was made.
    pub fn enter(&self, network: File) -> Result<(), Error> {
        self.run(async move {
            let entered = move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network));
            entered.map_err(|errno| cannot("enter the node's network")(errno.into()))
        })
    }

    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> task::JoinHandle<()> {
        self.handle.spawn(work)
    }

    /// Blocks until `work` is done. Unlike `block_on`, this may be called from inside another runtime.
    pub fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        let (done, outcome) = std::sync::mpsc::channel();
        self.spawn(async move { drop(done.send(work.await)) });
        outcome.recv().map_err(|_| Error::Background)?
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            // A panic on that thread has been printed already.
            let _ = thread.join();
        }
    }
}
