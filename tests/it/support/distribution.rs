//! The real Distribution registry, as Debian packages it: for TLS and logins, which crane's registry lacks.

use std::{
    env,
    fs::{self, File},
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{Arc, LazyLock},
    thread,
};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use lumper::sandbox::tools;
use p256::{
    ecdsa::{Signature, SigningKey, signature::Signer},
    pkcs8::DecodePrivateKey,
};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PKCS_ECDSA_P256_SHA256};
use rustls::{ServerConfig, ServerConnection, StreamOwned, crypto::CryptoProvider, pki_types::PrivatePkcs8KeyDer};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    eventually_blocking,
    meter::Meter,
    proxy::{Proxy, Reply, Seen, keep_answering},
};

pub const USERNAME: &str = "ann";
pub const PASSWORD: &str = "open:sesame";
/// The token server takes this in place of the password.
pub const IDENTITY_TOKEN: &str = "refresh-me";
/// With tokens, this account has [`PASSWORD`] too. It reads everything, and writes only reports.
pub const SITE_USERNAME: &str = "site";
/// The certificate is also good for this name, which only a proxy can reach.
pub const PROXIED_NAME: &str = "registry.test";

/// The bcrypt hash of [`PASSWORD`].
const PASSWORD_HASH: &str = "$2b$04$11qayihxl/daM0gu8.j4L.3UwcIGTsmyDYhE8fE7M3Uw/qs7YQdpm";
const PROGRAM: &str = "docker-registry";
const SERVICE: &str = "lumper-tests";
/// Ends the server and removes its folder when standard input closes, as it does however the tests end.
const KEEPER: &str = r#"trap '' INT; "$0" serve "$1/config.yml" & read -r _; kill -s KILL $!; wait; rm -rf -- "$1""#;

/// Stops when dropped.
pub struct Distribution {
    host: String,
    folder: TempDir,
    keeper: Child,
    token_server: Option<Proxy>,
}

impl Distribution {
    /// Plain HTTP, open to all.
    pub fn open() -> Self {
        Self::start(TempDir::new().unwrap(), json!({"http": {}}), None)
    }

    /// TLS, and a password on every request.
    pub fn with_passwords() -> Self {
        let folder = TempDir::new().unwrap();
        let path = write(&folder, "htpasswd", format!("{USERNAME}:{PASSWORD_HASH}\n"));
        let config = json!({"http": tls(&folder), "auth": {"htpasswd": {"realm": SERVICE, "path": path}}});
        Self::start(folder, config, None)
    }

    /// TLS, for clients with a certificate from this authority.
    pub fn with_client_certificates(authority: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let mut http = tls(&folder);
        http["tls"]["clientcas"] = json!([write(&folder, "clients.pem", authority.to_owned())]);
        Self::start(folder, json!({"http": http}), None)
    }

    /// TLS, and tokens. Anyone may read below `public/`.
    pub fn with_tokens() -> Self {
        let (folder, issuer) = (TempDir::new().unwrap(), authority("tokens"));
        let server = Proxy::answering(issuing(&issuer, 600));
        let token = token_config(&folder, &issuer, format!("http://{}/token", server.host()));
        let config = json!({"http": tls(&folder), "auth": {"token": token}});
        Self::start(folder, config, Some(server))
    }

    /// TLS, open to all. With `http2` off, it stands for a registry behind an older proxy.
    pub fn with_tls(http2: bool) -> Self {
        let folder = TempDir::new().unwrap();
        let mut http = tls(&folder);
        http["http2"] = json!({"disabled": !http2});
        Self::start(folder, json!({"http": http}), None)
    }

    /// As [`Self::with_tokens`], but the token server has TLS and keeps connections, behind the meter that is returned.
    pub fn with_metered_tokens(seconds: i64) -> (Self, Meter) {
        let (folder, issuer, key) = (TempDir::new().unwrap(), authority("tokens"), KeyPair::generate().unwrap());
        let certificate = CertificateParams::new(["localhost".into()]).unwrap().signed_by(&key, &issuer).unwrap();
        lumper::install_tls_provider();
        let server = ServerConfig::builder_with_provider(CryptoProvider::get_default().unwrap().clone());
        let server = server.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let server =
            server.with_single_cert(vec![certificate.into()], PrivatePkcs8KeyDer::from(key.serialize_der()).into());
        let (server, issue) = (Arc::new(server.unwrap()), Arc::new(issuing(&issuer, seconds)));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let meter = Meter::before(&listener.local_addr().unwrap().to_string());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (connection, issue) = (ServerConnection::new(server.clone()).unwrap(), issue.clone());
                thread::spawn(move || keep_answering(StreamOwned::new(connection, client), &*issue));
            }
        });
        // By name, since Flux refuses a token server at a private address.
        let realm = format!("https://{}/token", meter.host().replace("127.0.0.1", "localhost"));
        let config = json!({"http": tls(&folder), "auth": {"token": token_config(&folder, &issuer, realm)}});
        write(&folder, "ca.pem", fs::read_to_string(folder.path().join("ca.pem")).unwrap() + &issuer.pem());
        (Self::start(folder, config, None), meter)
    }

    fn start(folder: TempDir, mut config: Value, token_server: Option<Proxy>) -> Self {
        config["version"] = json!("0.1");
        config["http"]["addr"] = json!("127.0.0.1:0");
        config["storage"] = json!({"inmemory": {}, "delete": {"enabled": true}});
        write(&folder, "config.yml", config.to_string());
        let log = folder.path().join("log");
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", KEEPER]).arg(program()).arg(folder.path());
        let keeper =
            shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(File::create(&log).unwrap()).spawn().unwrap();
        let host = eventually_blocking(PROGRAM, || {
            let log = fs::read_to_string(&log).unwrap();
            let announced = log.split_once("listening on ").and_then(|(_, rest)| rest.split_once([',', '"']));
            announced.map(|(host, _)| host.to_owned()).ok_or(log.clone())
        });
        Self { host, folder, keeper, token_server }
    }

    /// `127.0.0.1:port`.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The authority that signed its certificate.
    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join("ca.pem")
    }

    pub fn token_server(&self) -> &Proxy {
        self.token_server.as_ref().expect("this registry uses no tokens")
    }

    /// A Docker config that holds the right password for it.
    pub fn docker_config(&self) -> Value {
        json!({"auths": {self.host(): {"username": USERNAME, "password": PASSWORD}}})
    }
}

impl Drop for Distribution {
    fn drop(&mut self) {
        // Waiting closes the keeper's standard input first.
        let _ = self.keeper.wait();
    }
}

fn write(folder: &TempDir, name: &str, content: String) -> PathBuf {
    let path = folder.path().join(name);
    fs::write(&path, content).unwrap();
    path
}

pub fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap()).unwrap()
}

fn tls(folder: &TempDir) -> Value {
    let (authority, key) =
        (authority(&super::unique("authority")), KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap());
    let names = CertificateParams::new(["127.0.0.1", PROXIED_NAME].map(String::from)).unwrap();
    write(folder, "ca.pem", authority.pem());
    json!({"tls": {
        "certificate": write(folder, "server.pem", names.signed_by(&key, &authority).unwrap().pem()),
        "key": write(folder, "server.key", key.serialize_pem()),
    }})
}

fn token_config(folder: &TempDir, issuer: &CertifiedIssuer<KeyPair>, realm: String) -> Value {
    let bundle = write(folder, "tokens.pem", issuer.pem());
    json!({"realm": realm, "service": SERVICE, "issuer": SERVICE, "rootcertbundle": bundle})
}

/// A token server whose tokens last this many seconds.
fn issuing(issuer: &CertifiedIssuer<KeyPair>, seconds: i64) -> impl Fn(&Seen) -> Reply + Send + Sync + use<> {
    let key = SigningKey::from_pkcs8_der(&issuer.key().serialize_der()).unwrap();
    let header = json!({"typ": "JWT", "alg": "ES256", "x5c": [BASE64_STANDARD.encode(issuer.der())]});
    move |request| issue_token(request, &header, &key, seconds)
}

fn issue_token(request: &Seen, header: &Value, key: &SigningKey, seconds: i64) -> Reply {
    let [basic, site] =
        [USERNAME, SITE_USERNAME].map(|user| format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{PASSWORD}"))));
    let offered = request.header("authorization").map(String::from).or_else(|| request.field("refresh_token"));
    if let Some(wrong) =
        offered.as_ref().filter(|offered| ![basic.as_str(), site.as_str(), IDENTITY_TOKEN].contains(&offered.as_str()))
    {
        return Reply::status(401).saying(json!({"errors": [{"code": "DENIED", "message": format!("bad {wrong}")}]}));
    }
    let scopes = request.field("scope").unwrap_or_default();
    let access = scopes.split(' ').filter_map(|scope| {
        let (name, actions) = scope.strip_prefix("repository:")?.split_once(':')?;
        let allowed = |action: &&str| match &offered {
            Some(offered) => *offered != site || *action == "pull" || name.ends_with("/reports"),
            None => name.starts_with("public/") && *action == "pull",
        };
        let actions: Vec<_> = actions.split(',').filter(allowed).collect();
        Some(json!({"type": "repository", "name": name, "actions": actions}))
    });
    let now = jiff::Timestamp::now().as_second();
    let claims = json!({
        "iss": SERVICE, "aud": request.field("service"), "nbf": now, "exp": now + 600,
        "access": access.collect::<Vec<_>>(),
    });
    let signed = [header, &claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature: Signature = key.sign(signed.as_bytes());
    let token = format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature.to_bytes()));
    Reply::json(&json!({if request.method == "POST" { "access_token" } else { "token" }: token, "expires_in": seconds}))
}

/// The installed program, else a copy out of its package, which needs no root.
fn program() -> &'static Path {
    static FOUND: LazyLock<Result<PathBuf, String>> = LazyLock::new(|| {
        let folders = env::var_os("PATH").unwrap_or_default();
        let installed = env::split_paths(&folders).map(|folder| folder.join(PROGRAM)).find(|path| path.is_file());
        installed.map_or_else(|| unpack().map_err(|error| error.to_string()), Ok)
    });
    FOUND.as_deref().unwrap_or_else(|cause| {
        panic!("cannot get {PROGRAM}: {cause}\n  help: install Distribution 2.8, and put it on PATH as `{PROGRAM}`")
    })
}

fn unpack() -> Result<PathBuf, Box<dyn std::error::Error>> {
    let folder = tools::bin_dir()?.with_file_name("distribution");
    let program = folder.join(PROGRAM);
    if !program.exists() {
        fs::create_dir_all(&folder)?;
        let scratch = TempDir::new_in(&folder)?;
        // A fresh machine has no package lists, and only root may write the usual ones.
        let script = r#"mkdir -p lists/partial; own="-o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD"
            apt-get download "$0" || { apt-get $own update; apt-get $own download "$0"; } && dpkg -x "$0"_*.deb ."#;
        let output = Command::new("/bin/sh").args(["-c", script, PROGRAM]).current_dir(&scratch).output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        fs::rename(scratch.path().join("usr/bin").join(PROGRAM), &program)?;
    }
    Ok(program)
}
