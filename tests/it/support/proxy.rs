//! A loopback proxy to put before a registry: it records requests, and makes them fail as a poor link would.
//!
//! It also serves as the proxy of `HTTP_PROXY` and `HTTPS_PROXY`. Whatever host a request names, it goes to the one
//! upstream.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};

/// Stops when dropped.
pub struct Proxy(Arc<Shared>);

/// A request, as it came.
#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    /// The path and query; the whole URL, when this is used as an HTTP proxy.
    pub target: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct Reply {
    status: u16,
    headers: BTreeMap<String, String>,
    body: Vec<u8>,
}

#[derive(Clone, Debug)]
pub enum Fault {
    /// Closes the connection without a word.
    Drop,
    /// Says nothing until [`Proxy::heal`], and then answers as usual.
    Hang,
    /// 429, with this many seconds in `Retry-After`.
    Busy(u64),
    /// Closes the connection after this many bytes of the body.
    Cut(usize),
    /// Falls silent after this many bytes of the body.
    Stall(usize),
    /// Changes one byte of the body.
    Corrupt,
    /// Redirects to the same path on this host.
    Redirect(String),
    /// Serves a list of tags this many at a time.
    PageTags(usize),
    /// Leaves this header, named in lower case, out of both the request and the answer.
    Strip(&'static str),
    /// Asks the upstream for this path instead.
    Rewrite(String),
    /// Answers without asking the upstream.
    Reply(Reply),
}

type Rule = Box<dyn FnMut(&Seen) -> Option<Fault> + Send>;

struct Shared {
    host: String,
    upstream: Option<String>,
    state: Mutex<State>,
    healed: Condvar,
}

#[derive(Default)]
struct State {
    seen: Vec<Seen>,
    rules: Vec<Rule>,
    heals: u64,
    stopped: bool,
}

impl Proxy {
    /// A proxy before the plain-HTTP server at `upstream`, which is `127.0.0.1:port`.
    pub fn to(upstream: impl Into<String>) -> Self {
        Self::start(Some(upstream.into()))
    }

    /// A server with nothing behind it.
    pub fn answering(mut answer: impl FnMut(&Seen) -> Reply + Send + 'static) -> Self {
        let server = Self::start(None);
        server.rule(move |request| Some(Fault::Reply(answer(request))));
        server
    }

    fn start(upstream: Option<String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let shared = Arc::new(Shared { host, upstream, state: Mutex::default(), healed: Condvar::new() });
        let proxy = Self(shared.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.state.lock().stopped) {
                let shared = shared.clone();
                // An error is a client that hung up, which tests cause on purpose.
                thread::spawn(move || drop(shared.serve(client)));
            }
        });
        proxy
    }

    /// `127.0.0.1:port`.
    pub fn host(&self) -> &str {
        &self.0.host
    }

    /// Lets `rule` pick a fault for each request. The newest rule that picks one wins.
    pub fn rule(&self, rule: impl FnMut(&Seen) -> Option<Fault> + Send + 'static) {
        self.0.state.lock().rules.push(Box::new(rule));
    }

    /// Spoils every request whose target holds `part`.
    pub fn fail(&self, part: impl ToString, fault: Fault) {
        self.fail_times(usize::MAX, part, fault);
    }

    /// Spoils the next `times` requests whose target holds `part`.
    pub fn fail_times(&self, mut times: usize, part: impl ToString, fault: Fault) {
        let part = part.to_string();
        self.rule(move |request| {
            request.target.contains(&part).then_some(())?;
            times = times.checked_sub(1)?;
            Some(fault.clone())
        });
    }

    /// Breaks every connection until [`Self::heal`]. The port stays ours, so that no other test can take it meanwhile.
    pub fn go_down(&self) {
        self.fail("", Fault::Drop);
    }

    /// Forgets all faults, and lets hung requests go on.
    pub fn heal(&self) {
        let mut state = self.0.state.lock();
        state.rules.clear();
        state.heals += 1;
        self.0.healed.notify_all();
    }

    /// The requests since the last call, oldest first.
    pub fn take_requests(&self) -> Vec<Seen> {
        std::mem::take(&mut self.0.state.lock().seen)
    }

    /// How many requests with this method had `part` in their target, since [`Self::take_requests`].
    pub fn count(&self, method: &str, part: impl ToString) -> usize {
        let part = part.to_string();
        self.0.state.lock().seen.iter().filter(|seen| seen.method == method && seen.target.contains(&part)).count()
    }
}

/// Serves one connection for as long as the client keeps it, which [`Proxy`] does not.
pub fn keep_answering(stream: impl Read + Write, answer: impl Fn(&Seen) -> Reply) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let Reply { status, body, .. } = answer(&Seen::read(&mut stream)?);
        let head =
            format!("HTTP/1.1 {status} -\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n", body.len());
        stream.get_mut().write_all(&[head.as_bytes(), &body].concat())?;
        stream.get_mut().flush()?;
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.0.state.lock().stopped = true;
        self.heal();
        // Wakes the listener, unless another connection has ended it already.
        let _ = TcpStream::connect(self.host());
    }
}

impl Shared {
    fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(client.try_clone()?);
        let mut request = Seen::read(&mut reader)?;
        let (fault, heals) = {
            let mut state = self.state.lock();
            state.seen.push(request.clone());
            (state.rules.iter_mut().rev().find_map(|rule| rule(&request)), state.heals)
        };
        let hang = || self.healed.wait_while(&mut self.state.lock(), |state| state.heals == heals);
        match &fault {
            Some(Fault::Drop) => return Ok(()),
            Some(Fault::Hang) => hang(),
            Some(Fault::Strip(name)) => drop(request.headers.remove(*name)),
            Some(Fault::Rewrite(path)) => request.target.clone_from(path),
            None if request.method == "CONNECT" => return self.tunnel(reader, client),
            _ => {}
        }
        let mut reply = match &fault {
            Some(Fault::Reply(reply)) => reply.clone(),
            Some(Fault::Busy(seconds)) => Reply::status(429).with("retry-after", seconds),
            Some(Fault::Redirect(to)) => Reply::status(307).with("location", format!("http://{to}{}", request.target)),
            Some(Fault::PageTags(size)) => self.page_of_tags(&request, *size)?,
            _ => self.forward(&request)?,
        };
        reply.headers.entry("content-length".into()).or_insert(reply.body.len().to_string());
        match &fault {
            Some(Fault::Cut(bytes) | Fault::Stall(bytes)) => reply.body.truncate(*bytes),
            Some(Fault::Corrupt) => reply.body.last_mut().into_iter().for_each(|byte| *byte ^= 1),
            Some(Fault::Strip(name)) => drop(reply.headers.remove(*name)),
            _ => {}
        }
        let body = if request.method == "HEAD" { &[][..] } else { &reply.body };
        write_message(&mut client, &format!("HTTP/1.1 {} -", reply.status), &reply.headers, body)?;
        if let Some(Fault::Stall(_)) = fault {
            hang();
        }
        Ok(())
    }

    fn connect(&self) -> io::Result<TcpStream> {
        TcpStream::connect(self.upstream.as_ref().ok_or(io::ErrorKind::NotConnected)?)
    }

    fn forward(&self, request: &Seen) -> io::Result<Reply> {
        let mut upstream = self.connect()?;
        let mut headers = request.headers.clone();
        headers.insert("content-length".into(), request.body.len().to_string());
        // HTTP/1.0, so that the answer is not chunked.
        write_message(
            &mut upstream,
            &format!("{} {} HTTP/1.0", request.method, request.target),
            &headers,
            &request.body,
        )?;
        let mut reader = BufReader::new(upstream);
        let ([_, status], headers) = read_head(&mut reader)?;
        let mut body = Vec::new();
        reader.read_to_end(&mut body)?;
        Ok(Reply { status: status.parse().map_err(io::Error::other)?, headers, body })
    }

    fn page_of_tags(&self, request: &Seen, size: usize) -> io::Result<Reply> {
        let path = request.target.split('?').next().unwrap_or_default();
        let all = self.forward(&Seen { target: path.to_owned(), ..request.clone() })?;
        let mut tags: Vec<String> = serde_json::from_value(serde_json::from_slice::<Value>(&all.body)?["tags"].take())?;
        tags.sort();
        tags.retain(|tag| *tag > request.field("last").unwrap_or_default());
        let page = Reply::json(&json!({"tags": tags[..size.min(tags.len())]}));
        Ok(match tags.get(size) {
            Some(_) => page.with("link", format!(r#"<{path}?last={}>; rel="next""#, tags[size - 1])),
            None => page,
        })
    }

    fn tunnel(&self, mut from_client: BufReader<TcpStream>, mut client: TcpStream) -> io::Result<()> {
        let mut upstream = self.connect()?;
        let mut to_upstream = upstream.try_clone()?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        thread::spawn(move || (io::copy(&mut from_client, &mut to_upstream), to_upstream.shutdown(Shutdown::Both)));
        io::copy(&mut upstream, &mut client)?;
        client.shutdown(Shutdown::Both)
    }
}

impl Seen {
    fn read(reader: &mut impl BufRead) -> io::Result<Self> {
        let ([method, target], mut headers) = read_head(reader)?;
        let mut body = Vec::new();
        if headers.remove("transfer-encoding").is_some() {
            loop {
                let size = u64::from_str_radix(&read_line(reader)?, 16).map_err(io::Error::other)?;
                reader.take(size).read_to_end(&mut body)?;
                read_line(reader)?;
                if size == 0 {
                    break;
                }
            }
        } else if let Some(length) = headers.get("content-length") {
            reader.take(length.parse().map_err(io::Error::other)?).read_to_end(&mut body)?;
        }
        Ok(Self { method, target, headers, body })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// The last value of a field in the query or in a form.
    pub fn field(&self, name: &str) -> Option<String> {
        let query = self.target.split_once('?').map_or("", |(_, query)| query);
        let url = reqwest::Url::parse(&format!("x:?{query}&{}", String::from_utf8_lossy(&self.body))).ok()?;
        url.query_pairs().filter(|(key, _)| key == name).last().map(|(_, value)| value.into_owned())
    }
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self { status, headers: BTreeMap::new(), body: Vec::new() }
    }

    pub fn json(body: &Value) -> Self {
        Self::status(200).saying(body)
    }

    /// Sets a header, named in lower case.
    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.insert(name.to_owned(), value.to_string());
        self
    }

    pub fn holding(self, body: Vec<u8>) -> Self {
        Self { body, ..self }
    }

    pub fn saying(self, body: impl ToString) -> Self {
        Self { body: body.to_string().into_bytes(), ..self }
    }
}

fn read_line(reader: &mut impl BufRead) -> io::Result<String> {
    reader.lines().next().ok_or(io::ErrorKind::UnexpectedEof)?
}

/// The first two words of the first line, and the headers.
fn read_head(reader: &mut impl BufRead) -> io::Result<([String; 2], BTreeMap<String, String>)> {
    // A TLS handshake has no line end to wait for.
    reader.fill_buf()?.first().filter(|byte| byte.is_ascii_uppercase()).ok_or(io::ErrorKind::InvalidData)?;
    let line = read_line(reader)?;
    let mut words = line.split(' ').map(String::from);
    let start = [(); 2].map(|()| words.next().unwrap_or_default());
    let mut headers = BTreeMap::new();
    while let Some((name, value)) = read_line(reader)?.split_once(':') {
        headers.insert(name.to_ascii_lowercase(), value.trim().to_owned());
    }
    headers.remove("connection");
    Ok((start, headers))
}

fn write_message(to: &mut TcpStream, start: &str, headers: &BTreeMap<String, String>, body: &[u8]) -> io::Result<()> {
    let headers = headers.iter().fold(String::new(), |text, (name, value)| text + name + ": " + value + "\r\n");
    to.write_all(&[format!("{start}\r\nconnection: close\r\n{headers}\r\n").as_bytes(), body].concat())
}
