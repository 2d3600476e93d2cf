//! `crane registry serve`, behind a port of our own.
//!
//! crane holds manifests in memory, so it cannot be restarted without losing them. Closing the port in front of it
//! looks the same to a client, and keeps the content.

use std::net::{Ipv4Addr, SocketAddr};

use parking_lot::Mutex;
use tokio::{
    io::copy_bidirectional_with_sizes,
    net::{TcpListener, TcpStream},
    task::{JoinHandle, JoinSet},
};

use super::{
    background::Background,
    error::{Error, cannot},
    process::Process,
};

pub struct Registry {
    address: SocketAddr,
    crane: SocketAddr,
    forwarder: Mutex<Option<JoinHandle<()>>>,
}

impl Registry {
    pub fn in_front_of(crane: &mut Process, background: &Background) -> Result<Self, Error> {
        let port = crane.wait_until(|crane| announced_port(&crane.log()))?;
        let listener = super::free_port()?;
        let address = listener.local_addr().map_err(cannot("read the registry's port"))?;
        let registry = Self { address, crane: (Ipv4Addr::LOCALHOST, port).into(), forwarder: Mutex::new(None) };
        *registry.forwarder.lock() = Some(registry.forward(listener, background)?);
        Ok(registry)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn open(&self, background: &Background) -> Result<(), Error> {
        let mut forwarder = self.forwarder.lock();
        if forwarder.is_none() {
            let listener =
                std::net::TcpListener::bind(self.address).map_err(cannot(format!("listen on {}", self.address)))?;
            *forwarder = Some(self.forward(listener, background)?);
        }
        Ok(())
    }

    pub fn close(&self, background: &Background) -> Result<(), Error> {
        let Some(forwarder) = self.forwarder.lock().take() else { return Ok(()) };
        forwarder.abort();
        background.run(async move {
            // The error says that it was cancelled, and so that the port is closed.
            let _ = forwarder.await;
            Ok(())
        })
    }

    fn forward(&self, listener: std::net::TcpListener, background: &Background) -> Result<JoinHandle<()>, Error> {
        let listener = background.run(async move {
            let listener = listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener));
            listener.map_err(cannot("open the registry's port"))
        })?;
        let crane = self.crane;
        Ok(background.spawn(async move {
            // Dropped with this task, which breaks every open connection as a real outage would.
            let mut connections = JoinSet::new();
            loop {
                match listener.accept().await {
                    Ok((client, _)) => drop(connections.spawn(relay(client, crane))),
                    Err(_) => tokio::time::sleep(super::ACCEPT_PAUSE).await,
                }
                while connections.try_join_next().is_some() {}
            }
        }))
    }
}

async fn relay(mut client: TcpStream, crane: SocketAddr) -> std::io::Result<()> {
    const BUFFER: usize = 64 << 10;
    let mut server = TcpStream::connect(crane).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    copy_bidirectional_with_sizes(&mut client, &mut server, BUFFER, BUFFER).await.map(drop)
}

fn announced_port(log: &str) -> Option<u16> {
    log.split_once("serving on port ")?.1.split_once('\n')?.0.trim().parse().ok()
}
