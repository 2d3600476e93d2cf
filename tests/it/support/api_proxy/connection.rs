//! One client's connection. HTTP/1.1 is spoken by hand, since a server library neither resets nor falls silent.

use std::{io, sync::Arc};

use http::{Request, StatusCode, header};
use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use super::{Call, Fault, Shared};

/// Why no more requests are served on a connection.
enum End {
    Reset,
    Silence,
}

/// A client that hung up, or a server that is down.
impl From<io::Error> for End {
    fn from(_: io::Error) -> Self {
        Self::Reset
    }
}

struct Connection {
    shared: Arc<Shared>,
    client: BufReader<TcpStream>,
    server: kube::Client,
}

pub(super) async fn serve(shared: Arc<Shared>, client: TcpStream, server: kube::Client) {
    drop(client.set_nodelay(true));
    let mut silences = shared.silences.subscribe();
    let mut connection = Connection { shared: shared.clone(), client: BufReader::new(client), server };
    let end = loop {
        tokio::select! {
            biased;
            _ = silences.changed() => break End::Silence,
            served = connection.serve_request() => if let Err(end) = served { break end },
        }
    };
    match end {
        End::Reset => drop(connection.client.get_ref().set_zero_linger()),
        End::Silence => {
            shared.state.lock().silent_connections += 1;
            connection.until_hung_up().await;
            shared.state.lock().silent_connections -= 1;
        }
    }
}

impl Connection {
    async fn serve_request(&mut self) -> Result<(), End> {
        let mut request = self.read_request().await?;
        let credentials = request.headers_mut().remove(header::AUTHORIZATION);
        if credentials.is_none_or(|given| given != format!("Bearer {}", self.shared.token)) {
            return self.refuse(401).await;
        }
        let (mut heals, mut watch_endings) = (self.shared.heals.subscribe(), self.shared.watch_endings.subscribe());
        let call = self.shared.record(Call {
            method: request.method().to_string(),
            path: request.uri().path().into(),
            query: request.uri().query().unwrap_or_default().into(),
            fault: None,
        });
        match call.fault {
            Some(Fault::Status(code)) => return self.refuse(code).await,
            Some(Fault::ResetBefore) => return Err(End::Reset),
            Some(Fault::Silence) => return Err(End::Silence),
            Some(Fault::Forbid) => drop(request.headers_mut().insert("impersonate-user", "nobody".parse().unwrap())),
            Some(Fault::Delay(delay)) => self.hold_until(tokio::time::sleep(delay)).await?,
            Some(Fault::Hold) => self.hold_until(heals.changed()).await?,
            Some(Fault::ResetAfter) | None => {}
        }
        let (head, mut body) = self.server.send(request).await.map_err(io::Error::other)?.into_parts();
        if call.fault == Some(Fault::ResetAfter) {
            return Err(End::Reset);
        }
        let relayed =
            [header::CONTENT_TYPE, header::CONTENT_ENCODING, header::RETRY_AFTER, header::WARNING, header::DATE];
        let headers = head.headers.iter().filter(|(name, _)| relayed.contains(name));
        let lines = headers.map(|(name, value)| format!("{name}: {}\r\n", String::from_utf8_lossy(value.as_bytes())));
        self.write_head(head.status, &lines.collect::<String>()).await?;
        // A watch is ended between two events.
        let mut may_end = call.is_watch();
        loop {
            let frame = tokio::select! {
                biased;
                _ = watch_endings.changed(), if may_end && head.status.is_success() => None,
                frame = body.frame() => frame,
                () = self.until_hung_up() => return Err(End::Reset),
            };
            let Some(frame) = frame else { return self.write_chunk(b"").await };
            let data = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
            if !data.is_empty() {
                may_end = call.is_watch() && data.ends_with(b"\n");
                self.write_chunk(&data).await?;
            }
        }
    }

    async fn read_request(&mut self) -> Result<Request<Body>, End> {
        let first = self.read_line().await?;
        let [method, target, _] = first.split(' ').collect::<Vec<_>>()[..] else { return Err(End::Reset) };
        let (mut request, mut length) = (Request::builder().method(method).uri(target), 0);
        while let Some((name, value)) = self.read_line().await?.split_once(": ") {
            match name.to_ascii_lowercase().as_str() {
                "content-length" => length = value.parse().map_err(io::Error::other)?,
                "transfer-encoding" => panic!("the proxy cannot read a request without a length: {first}"),
                "host" => {}
                _ => request = request.header(name, value),
            }
        }
        let mut body = vec![0; length];
        self.client.read_exact(&mut body).await?;
        Ok(request.body(Body::from(body)).map_err(io::Error::other)?)
    }

    async fn read_line(&mut self) -> Result<String, End> {
        let mut line = String::new();
        self.client.read_line(&mut line).await?;
        line.strip_suffix("\r\n").map(String::from).ok_or(End::Reset)
    }

    async fn hold_until(&mut self, release: impl Future) -> Result<(), End> {
        tokio::select! {
            _ = release => Ok(()),
            () = self.until_hung_up() => {
                self.shared.state.lock().abandoned_requests += 1;
                Err(End::Reset)
            }
        }
    }

    async fn until_hung_up(&mut self) {
        drop(tokio::io::copy_buf(&mut self.client, &mut tokio::io::sink()).await);
    }

    /// In the words of a server that is starting, overloaded or short of etcd.
    async fn refuse(&mut self, code: u16) -> Result<(), End> {
        let (reason, message) = match code {
            401 => ("Unauthorized", "Unauthorized"),
            404 => ("NotFound", "the server could not find the requested resource"),
            429 => ("TooManyRequests", "Too many requests, please try again later."),
            500 => ("InternalError", "Internal error occurred: etcdserver: leader changed"),
            503 => ("ServiceUnavailable", "the server is currently unable to handle the request"),
            _ => panic!("the proxy has no words for a {code}"),
        };
        let status = json!({"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
            "code": code, "reason": reason, "message": message});
        let pause = if code == 429 { "retry-after: 1\r\n" } else { "" };
        self.write_head(code.try_into().unwrap(), &format!("content-type: application/json\r\n{pause}")).await?;
        self.write_chunk(status.to_string().as_bytes()).await?;
        self.write_chunk(b"").await
    }

    async fn write_head(&mut self, status: StatusCode, headers: &str) -> Result<(), End> {
        let head = format!("HTTP/1.1 {status}\r\n{headers}transfer-encoding: chunked\r\n\r\n");
        Ok(self.client.write_all(head.as_bytes()).await?)
    }

    /// An empty one ends the body.
    async fn write_chunk(&mut self, data: &[u8]) -> Result<(), End> {
        Ok(self.client.write_all(&[format!("{:x}\r\n", data.len()).as_bytes(), data, b"\r\n"].concat()).await?)
    }
}
