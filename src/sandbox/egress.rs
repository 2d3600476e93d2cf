//! The API server's only way out: an HTTP CONNECT proxy that dials loopback and nothing else.
//!
//! A shipped webhook, APIService or ExternalName Service can name any host, and the server would call it from the
//! user's machine. No name is looked up here, so not even a DNS query leaves.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    path::Path,
};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpStream, UnixListener, UnixStream},
};

use super::{
    background::Background,
    error::{Error, cannot},
};

const SOCKET: &str = "egress.sock";

/// The server's egress configuration. It counts a Service as `cluster` traffic, and a URL as `controlplane`.
pub fn configuration() -> Value {
    let connection = json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": SOCKET}}});
    json!({
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [
            {"name": "cluster", "connection": connection},
            {"name": "controlplane", "connection": connection},
        ],
    })
}

pub fn start(folder: &Path, background: &Background) -> Result<(), Error> {
    let socket = folder.join(SOCKET);
    let listen = async move { UnixListener::bind(&socket).map_err(cannot(format!("listen on {}", socket.display()))) };
    background.spawn(serve(background.run(listen)?));
    Ok(())
}

async fn serve(listener: UnixListener) {
    loop {
        match listener.accept().await {
            Ok((client, _)) => drop(tokio::spawn(tunnel(client))),
            Err(_) => tokio::time::sleep(super::ACCEPT_PAUSE).await,
        }
    }
}

async fn tunnel(client: UnixStream) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if client.read_line(&mut head).await? == 0 {
            return Ok(());
        }
    }
    // The server quotes the status line in its own error, which is where the user reads it.
    let Some(target) = head.split(' ').nth(1).and_then(loopback) else {
        return client.write_all(b"HTTP/1.1 403 the sandbox dials only loopback addresses\r\n\r\n").await;
    };
    let mut server = match TcpStream::connect(target).await {
        Ok(server) => server,
        Err(error) => return client.write_all(format!("HTTP/1.1 502 {}\r\n\r\n", error.kind()).as_bytes()).await,
    };
    server.set_nodelay(true)?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

fn loopback(target: &str) -> Option<SocketAddr> {
    match target.strip_prefix("localhost:") {
        Some(port) => Some((Ipv4Addr::LOCALHOST, port.parse().ok()?).into()),
        None => target.parse().ok().filter(|address: &SocketAddr| address.ip().is_loopback()),
    }
}

#[cfg(test)]
mod tests {
    use super::loopback;

    #[test]
    fn only_a_loopback_address_is_a_target() {
        for target in ["127.0.0.1:443", "127.77.0.9:8443", "[::1]:443", "localhost:9443"] {
            assert!(loopback(target).is_some_and(|address| address.ip().is_loopback()), "{target}");
        }
        for target in
            ["192.0.2.1:443", "hook.invalid:443", "localhost.invalid:443", "127.0.0.1.invalid:1", "localhost:", ""]
        {
            assert_eq!(loopback(target), None, "{target}");
        }
    }
}
