//! The clouds' own credential helpers, which log in as the machine or the pod that runs them.

use std::{
    collections::HashMap,
    io,
    process::Stdio,
    str::FromStr,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde::Deserialize;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
};

use super::{
    login::{Credential, Lookup, TOKEN_USER},
    options::parse_host,
};

/// One run serves the requests of a round. A helper does not say how long its answer lasts.
const ANSWER_LIFETIME: Duration = Duration::from_secs(30);
const FAILURE_LIFETIME: Duration = Duration::from_secs(5);
const MAX_ANSWER: u64 = 64 << 10;

/// A cloud's helper, for that cloud's registries or else for one host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Helper {
    cloud: Cloud,
    host: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cloud {
    Ecr,
    Gcr,
    Acr,
}

/// What a helper last answered for a host, and until when that holds. Locked while the helper runs.
type Answer = tokio::sync::Mutex<Option<(Lookup, Instant)>>;

pub(super) struct Helpers {
    allowed: Vec<Helper>,
    answers: Mutex<HashMap<String, Arc<Answer>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Printed {
    username: String,
    secret: String,
}

impl FromStr for Helper {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (host, cloud) = text.split_once('=').map_or((None, text), |(host, cloud)| (Some(host), cloud));
        let cloud = match cloud.trim().to_ascii_lowercase().as_str() {
            "ecr" => Cloud::Ecr,
            "gcr" => Cloud::Gcr,
            "acr" => Cloud::Acr,
            _ => return Err("write ecr, gcr or acr, or HOST=ecr for a registry under a name of your own"),
        };
        Ok(Self { cloud, host: host.map(parse_host).transpose()? })
    }
}

impl Cloud {
    fn program(self) -> &'static str {
        match self {
            Self::Ecr => "docker-credential-ecr-login",
            Self::Gcr => "docker-credential-gcr",
            Self::Acr => "docker-credential-acr-env",
        }
    }

    /// Google's helper gives its token for any host, so only names that no stranger can hold may match.
    fn owns(self, host: &str) -> bool {
        let labels: Vec<_> = host.strip_suffix(":443").unwrap_or(host).split('.').collect();
        match (self, labels.as_slice()) {
            (Self::Ecr, [account, "dkr", "ecr" | "ecr-fips", _, "amazonaws", "com"])
            | (Self::Ecr, [account, "dkr", "ecr", _, "amazonaws", "com", "cn"])
            | (Self::Ecr, [account, "dkr-ecr" | "dkr-ecr-fips", _, "on", "aws"]) => {
                account.len() == 12 && account.bytes().all(|byte| byte.is_ascii_digit())
            }
            (Self::Gcr, [.., "gcr", "io"]) | (Self::Acr, [_, .., "azurecr", "io" | "cn" | "us"]) => true,
            (Self::Gcr, [region, "pkg", "dev"]) => region.ends_with("-docker"),
            _ => false,
        }
    }

    /// What a helper prints may hold a secret, so no error repeats it.
    async fn ask(self, host: &str, deadline: Duration) -> Lookup {
        let program = self.program();
        let run = async {
            let mut command = Command::new(program);
            command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
            let (mut child, mut printed) = (command.spawn()?, Vec::new());
            if let (Some(mut input), Some(output)) = (child.stdin.take(), child.stdout.take()) {
                // One that ends without reading tells more by its exit status.
                let _ = input.write_all(host.as_bytes()).await;
                drop(input);
                output.take(MAX_ANSWER).read_to_end(&mut printed).await?;
            }
            io::Result::Ok((child.wait().await?, printed))
        };
        match tokio::time::timeout(deadline, run).await {
            Err(_) => Err(format!("{program} did not answer in time")),
            Ok(Err(error)) => Err(format!("{program} cannot be run: {error}")),
            Ok(Ok((status, _))) if !status.success() => Err(format!("{program} failed ({status})")),
            Ok(Ok((_, printed))) => match serde_json::from_slice::<Printed>(&printed)
                .ok()
                .filter(|it| !it.secret.is_empty())
            {
                Some(Printed { username, secret }) if username == TOKEN_USER => Ok(Credential::identity(secret, None)),
                Some(Printed { username, secret }) => Ok(Credential::Password { username, password: secret.into() }),
                None => Err(format!("{program} printed no credentials")),
            },
        }
    }
}

impl Helpers {
    pub fn new(allowed: &[Helper]) -> Self {
        Self { allowed: allowed.to_vec(), answers: Mutex::default() }
    }

    fn cloud_of(&self, host: &str) -> Option<Cloud> {
        let serves = |it: &&Helper| it.host.as_ref().map_or_else(|| it.cloud.owns(host), |named| named == host);
        self.allowed.iter().find(serves).map(|helper| helper.cloud)
    }

    /// The program that serves this host, if one is allowed to, and its answer.
    pub async fn ask(&self, host: &str, deadline: Duration) -> Option<(&'static str, Lookup)> {
        let cloud = self.cloud_of(host)?;
        let answer = self.answers.lock().entry(host.to_owned()).or_default().clone();
        let mut answer = answer.lock().await;
        if answer.as_ref().is_none_or(|(_, until)| *until <= Instant::now()) {
            let lookup = Box::pin(cloud.ask(host, deadline)).await;
            let lifetime = if lookup.is_ok() { ANSWER_LIFETIME } else { FAILURE_LIFETIME };
            *answer = Some((lookup, Instant::now() + lifetime));
        }
        answer.as_ref().map(|(lookup, _)| (cloud.program(), lookup.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_helper_serves_only_its_clouds_hosts_and_those_named_for_it() {
        let helpers = Helpers::new(&["ecr", "GCR", "acr", "reg.test:5000=acr"].map(|it| it.parse().unwrap()));
        for (host, cloud) in [
            ("123456789012.dkr.ecr.eu-west-1.amazonaws.com", Some(Cloud::Ecr)),
            ("123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn", Some(Cloud::Ecr)),
            ("bucket.dkr.ecr.s3.amazonaws.com", None),
            ("gcr.io", Some(Cloud::Gcr)),
            ("eu.gcr.io:443", Some(Cloud::Gcr)),
            ("europe-west1-docker.pkg.dev", Some(Cloud::Gcr)),
            ("gcr.io.example.test", None),
            ("notgcr.io", None),
            ("shop.azurecr.io", Some(Cloud::Acr)),
            ("reg.test:5000", Some(Cloud::Acr)),
            ("reg.test", None),
        ] {
            assert_eq!(helpers.cloud_of(host), cloud, "{host}");
            assert_eq!(Helpers::new(&[]).cloud_of(host), None);
        }
        assert!("../sh".parse::<Helper>().is_err());
    }
}
