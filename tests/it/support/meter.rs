//! A loopback relay that counts connections and bytes, TLS and all, and can forget connections as a router does.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use parking_lot::Mutex;

/// Stops listening when dropped.
pub struct Meter {
    host: String,
    state: Arc<Mutex<State>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub connections: usize,
    /// Both ways, without the headers of TCP and IP.
    pub bytes: usize,
}

#[derive(Default)]
struct State {
    reading: Reading,
    /// Connections from before the latest of these carry nothing more.
    resets: usize,
    stopped: bool,
}

impl Meter {
    pub fn before(upstream: &str) -> Self {
        let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<State>>::default());
        let meter = Self { host: listener.local_addr().unwrap().to_string(), state: state.clone() };
        let upstream = upstream.to_owned();
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !state.lock().stopped) {
                let Ok(server) = TcpStream::connect(&upstream) else { continue };
                let (client, server, resets) = (Arc::new(client), Arc::new(server), state.lock().resets);
                state.lock().reading.connections += 1;
                for (from, to) in [(client.clone(), server.clone()), (server, client)] {
                    let state = state.clone();
                    thread::spawn(move || (relay(&from, &to, &state, resets), to.shutdown(Shutdown::Both)));
                }
            }
        });
        meter
    }

    /// `127.0.0.1:port`.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// What has passed since the last call. Bytes are counted before they are handed on.
    pub fn take(&self) -> Reading {
        std::mem::take(&mut self.state.lock().reading)
    }

    /// The open connections fall silent. New ones work.
    pub fn forget_connections(&self) {
        self.state.lock().resets += 1;
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.state.lock().stopped = true;
        let _ = TcpStream::connect(&self.host);
    }
}

fn relay(mut from: &TcpStream, mut to: &TcpStream, state: &Mutex<State>, resets: usize) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut buffer = [0; 16 << 10];
    while let size @ 1.. = from.read(&mut buffer)? {
        if state.lock().resets == resets {
            state.lock().reading.bytes += size;
            to.write_all(&buffer[..size])?;
        }
    }
    Ok(())
}
