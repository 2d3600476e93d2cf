//! Where a folder comes from, as Git tells it.

use std::{path::Path, process::Command};

use reqwest::Url;

use super::{Failure, output};
use crate::pallet::Provenance;

pub fn provenance(dir: &Path) -> Result<Provenance, Failure> {
    let mut revision = git(dir, &["rev-parse", "--verify", "HEAD"])?;
    if !git(dir, &["status", "--porcelain", "--untracked-files=all", "--", "."])?.is_empty() {
        output::note(format_args!("warning: {} has changes that are not committed", dir.display()));
        revision += "-dirty";
    }
    let remotes = git(dir, &["remote"])?;
    let remote = remotes.lines().find(|name| *name == "origin").or(remotes.lines().next());
    // Not `remote get-url`, which applies `insteadOf`: that is how pipelines put their token in.
    let url = remote.and_then(|name| git(dir, &["config", "--get", &format!("remote.{name}.url")]).ok());
    let source = url.as_deref().and_then(public_url);
    if source.is_none() {
        output::note("warning: only the revision is recorded, since no remote has a URL that is fit to publish");
    }
    Ok(Provenance { source, revision: Some(revision) })
}

fn git(dir: &Path, args: &[&str]) -> Result<String, Failure> {
    let failed = |cause: &str| {
        let help = "--git needs `git`, and a folder in a repository that has a commit";
        format!("{}: {}\n  help: {help}", dir.display(), cause.lines().next().unwrap_or_default())
    };
    let ran = Command::new("git").arg("--no-optional-locks").arg("-C").arg(dir).args(args).output();
    let ran = ran.map_err(|error| failed(&format!("cannot run git: {error}")))?;
    if !ran.status.success() {
        return Err(failed(&String::from_utf8_lossy(&ran.stderr)).into());
    }
    Ok(String::from_utf8_lossy(&ran.stdout).trim().into())
}

/// Only the scheme, host and path. Nothing for a local path, or for what cannot be taken apart with certainty.
fn public_url(remote: &str) -> Option<String> {
    let url: Url = match remote.split_once(':')? {
        (_, rest) if rest.starts_with("//") => remote.parse().ok()?,
        (host, path) if !host.contains('/') && !path.starts_with(':') => {
            format!("ssh://{host}/{}", path.trim_start_matches('/')).parse().ok()?
        }
        _ => return None,
    };
    // An `@` after the host ends a password that held a `/`, `?` or `#`, so the host is part of that password.
    let is_certain = [Some(url.path()), url.query(), url.fragment()].into_iter().flatten().all(|it| !it.contains('@'));
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let public = format!("{}://{}{port}{}", url.scheme(), url.host_str()?, url.path());
    (is_certain && ["https", "http", "ssh", "git"].contains(&url.scheme())).then_some(public)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_is_published_without_credentials_or_not_at_all() {
        for (remote, expected) in [
            ("https://git.test/shop/web.git", Some("https://git.test/shop/web.git")),
            ("https://ann:hunter2@git.test:8443/web", Some("https://git.test:8443/web")),
            ("https://hunter2@git.test/web", Some("https://git.test/web")),
            ("https://ann:hun@ter2@git.test/web", Some("https://git.test/web")),
            ("https://git.test/web?token=hunter2#hunter2", Some("https://git.test/web")),
            ("ssh://git@git.test:2222/web", Some("ssh://git.test:2222/web")),
            ("git@git.test:shop/web.git", Some("ssh://git.test/shop/web.git")),
            ("https://hun/ter2@git.test/web", None),
            ("https://ann:12#ter2@git.test/web", None),
            ("ann:hunter2@git.test:web", None),
            ("helper::https://ann:hunter2@git.test/web", None),
            ("file:///home/ann/web", None),
            ("/home/ann/a:b", None),
            ("../web", None),
        ] {
            assert_eq!(public_url(remote).as_deref(), expected, "{remote}");
        }
    }
}
