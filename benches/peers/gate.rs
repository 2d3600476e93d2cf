//! A loopback port before the registry, which counts what is asked and can fall silent.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
};

use lumper::cluster::Task;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use crate::Result;

/// Closes when dropped.
pub struct Gate {
    pub address: String,
    state: Arc<State>,
    _listener: Task,
}

#[derive(Default)]
struct State {
    asked: AtomicUsize,
    hangs: AtomicBool,
}

impl Gate {
    pub async fn before(registry: String) -> Result<Self> {
        let (listener, state) = (TcpListener::bind("127.0.0.1:0").await?, Arc::<State>::default());
        let (address, shared) = (listener.local_addr()?.to_string(), state.clone());
        let listener = Task::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(relay(client, registry.clone(), shared.clone()));
            }
        });
        Ok(Self { address, state, _listener: listener })
    }

    /// From now on, requests are taken and never answered.
    pub fn hang(&self) {
        self.state.hangs.store(true, Relaxed);
    }

    /// How many requests have come since the last call. A request for a pull has no body, so each is one read.
    pub fn take_count(&self) -> usize {
        self.state.asked.swap(0, Relaxed)
    }
}

async fn relay(mut client: TcpStream, registry: String, state: Arc<State>) -> io::Result<()> {
    let mut server = TcpStream::connect(registry).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) = (client.split(), server.split());
    let requests = async {
        let mut buffer = vec![0; 8192];
        while let size @ 1.. = from_client.read(&mut buffer).await? {
            state.asked.fetch_add(1, Relaxed);
            if !state.hangs.load(Relaxed) {
                to_server.write_all(&buffer[..size]).await?;
            }
        }
        Ok(())
    };
    tokio::select! {
        ended = requests => ended,
        ended = tokio::io::copy(&mut from_server, &mut to_client) => ended.map(drop),
    }
}
