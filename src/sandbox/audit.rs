//! The API server's audit log: who asked for what. Tests and the benchmark count requests with it.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use serde_json::{Value, json};

use super::control_plane::{CONTROLLER_MANAGER, NODES, SCHEDULER};

/// One request that the API server answered. A part that does not apply is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub user: String,
    /// The user that the request impersonated.
    pub acting_as: String,
    pub user_agent: String,
    /// `get`, `list`, `watch`, `create`, `update`, `patch`, `delete` or `deletecollection`.
    pub verb: String,
    /// The path and the query.
    pub uri: String,
    /// The plural, such as `deployments`. Discovery has none.
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    pub code: u16,
    pub received: jiff::Timestamp,
}

impl Request {
    pub fn is_dry_run(&self) -> bool {
        self.uri.contains("dryRun=")
    }

    /// Whether it asked to change something; a dry run does not.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch" | "head") && !self.is_dry_run()
    }

    fn parse(line: &str) -> Option<Self> {
        let event: Value = serde_json::from_str(line).ok()?;
        let text = |pointer| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        // A watch is logged when it starts and again when it ends.
        let stage = if event["verb"] == "watch" { "ResponseStarted" } else { "ResponseComplete" };
        (event["stage"] == stage).then_some(())?;
        Some(Self {
            user: text("/user/username"),
            acting_as: text("/impersonatedUser/username"),
            user_agent: text("/userAgent"),
            verb: text("/verb"),
            uri: text("/requestURI"),
            resource: text("/objectRef/resource"),
            subresource: text("/objectRef/subresource"),
            namespace: text("/objectRef/namespace"),
            name: text("/objectRef/name"),
            code: event["responseStatus"]["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or_default(),
            received: text("/requestReceivedTimestamp").parse().ok()?,
        })
    }

    fn is_from(&self, who: &str) -> bool {
        let product = self.user_agent.split(['/', ' ']).next().unwrap_or_default();
        [&self.user, &self.acting_as, &self.user_agent, product].contains(&who)
    }
}

/// Metadata only, so that no Secret reaches the log, and without the cluster's own chatter.
pub(super) fn policy() -> Value {
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [
            {"level": "None", "users": ["system:apiserver", CONTROLLER_MANAGER, SCHEDULER, NODES]},
            {"level": "Metadata"},
        ],
    })
}

pub(super) fn read(log: &Path, who: &str) -> io::Result<Vec<Request>> {
    let mut requests = Vec::new();
    for line in BufReader::new(File::open(log)?).split(b'\n') {
        let line = line?;
        // The last line may be half written; it does not parse, and is read the next time.
        let line = String::from_utf8_lossy(&line);
        if line.contains(who) {
            requests.extend(Request::parse(&line).filter(|request| request.is_from(who)));
        }
    }
    Ok(requests)
}
