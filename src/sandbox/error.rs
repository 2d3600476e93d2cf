use std::{io, path::PathBuf, process::ExitStatus, time::Duration};

/// Why the sandbox, or one of its programs, could not be installed or started.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action}: {source}")]
    Io { action: String, source: io::Error },
    #[error("there is no cache folder to install programs into\n  help: set LUMPER_TOOLS_DIR, XDG_CACHE_HOME or HOME")]
    NoCache,
    #[error("the sandbox cannot install a program called {name:?}\n  help: it knows {known}")]
    UnknownTool { name: String, known: String },
    #[error(
        "installing {0} needs micromamba or python3, and neither is on PATH\n  help: install one, and run this again"
    )]
    NoInstaller(String),
    #[error(
        "cannot install {packages} from conda-forge: {source}\n  \
         help: the first run needs the network, and micromamba or a python3 with venv; nothing was kept, so run this again"
    )]
    Install { packages: String, source: Box<Error> },
    #[error("conda-forge's packages for this platform do not hold {}", .0.file_name().unwrap_or_default().display())]
    Incomplete(PathBuf),
    #[error(
        "a real node cannot run here. It needs:\n  - {}\n  help: the simulated node needs none of this",
        .0.join("\n  - ")
    )]
    Missing(Vec<String>),
    #[error("this sandbox has no real node\n  help: start it with `Nodes::Real`")]
    NoRealNode,
    #[error("{name} stopped ({status}). Its log ends:\n{log}")]
    Exited { name: String, status: ExitStatus, log: String },
    #[error("{name} was not ready after {} s. Its log ends:\n{log}", waited.as_secs())]
    NotReady { name: String, waited: Duration, log: String },
    #[error("cannot make the sandbox's certificates: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot read the sandbox's kubeconfig: {0}")]
    Kubeconfig(#[from] kube::config::KubeconfigError),
    #[error("the sandbox's API server refused a request: {0}")]
    Api(#[source] Box<kube::Error>),
    #[error("the sandbox's background thread has stopped")]
    Background,
    #[error("this sandbox keeps no audit log\n  help: start it with the `audit_log` option")]
    NoAuditLog,
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self::Api(Box::new(error))
    }
}

/// For `map_err`: says what was being done, in words that follow "cannot".
pub(super) fn cannot(action: impl Into<String>) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Io { action: action.into(), source }
}
