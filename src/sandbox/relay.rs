//! A port of our own that passes connections on, and can be closed and opened again.

use std::{io, net::SocketAddr};

use parking_lot::Mutex;
use tokio::{
    io::copy_bidirectional_with_sizes,
    net::{TcpListener, TcpStream},
    task::{JoinHandle, JoinSet},
};

use super::{
    background::Background,
    error::{Error, cannot},
};

/// The network that a port is in. Its target is always in the cluster's.
#[derive(Clone, Copy)]
enum Side {
    Caller,
    Cluster,
}

/// Dropping it leaves the port as it is, until the background thread ends.
pub struct Relay {
    address: SocketAddr,
    side: Side,
    target: SocketAddr,
    task: Mutex<Option<JoinHandle<()>>>,
}

impl Relay {
    /// On a port that the caller has bound.
    pub fn serving(
        listener: std::net::TcpListener,
        target: SocketAddr,
        background: &Background,
    ) -> Result<Self, Error> {
        let address = listener.local_addr().map_err(cannot("read a port's address"))?;
        let task = Mutex::new(Some(serve(listener, target, background)?));
        Ok(Self { address, side: Side::Caller, target, task })
    }

    pub fn in_cluster(address: SocketAddr, target: SocketAddr, background: &Background) -> Result<Self, Error> {
        let relay = Self { address, side: Side::Cluster, target, task: Mutex::new(None) };
        relay.open(background).map(|()| relay)
    }

    pub fn open(&self, background: &Background) -> Result<(), Error> {
        let (mut task, address) = (self.task.lock(), self.address);
        if task.is_none() {
            let bind = move || std::net::TcpListener::bind(address).map_err(cannot(format!("listen on {address}")));
            let listener = match self.side {
                Side::Caller => bind()?,
                Side::Cluster => background.run(async move { bind() })?,
            };
            *task = Some(serve(listener, self.target, background)?);
        }
        Ok(())
    }

    pub fn close(&self, background: &Background) -> Result<(), Error> {
        let Some(task) = self.task.lock().take() else { return Ok(()) };
        task.abort();
        background.run(async move {
            // The error says that it was cancelled, and so that the port is closed.
            let _ = task.await;
            Ok(())
        })
    }
}

fn serve(
    listener: std::net::TcpListener,
    target: SocketAddr,
    background: &Background,
) -> Result<JoinHandle<()>, Error> {
    let listener = background.run(async move {
        let listener = listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener));
        listener.map_err(cannot("open a port"))
    })?;
    Ok(background.spawn(async move {
        // Dropped with this task, which breaks every open connection as a real outage would.
        let mut connections = JoinSet::new();
        loop {
            match listener.accept().await {
                Ok((client, _)) => drop(connections.spawn(pass_on(client, target))),
                Err(_) => tokio::time::sleep(super::ACCEPT_PAUSE).await,
            }
            while connections.try_join_next().is_some() {}
        }
    }))
}

async fn pass_on(mut client: TcpStream, target: SocketAddr) -> io::Result<()> {
    const BUFFER: usize = 64 << 10;
    let mut server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    copy_bidirectional_with_sizes(&mut client, &mut server, BUFFER, BUFFER).await.map(drop)
}
