//! What the real node needs of this machine.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use super::cgroup::Hierarchies;
use crate::sandbox::{
    Progress,
    error::{Error, cannot},
    tools,
};

/// The node sees the machine's `/usr`, so its scripts find the basic programs here and not on the user's `PATH`.
pub const SYSTEM_PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin";

/// Programs that must be on [`SYSTEM_PATH`], each with the Debian package that holds it.
const BASIC: [(&str, &str); 6] = [
    ("unshare", "util-linux"),
    ("nsenter", "util-linux"),
    ("pivot_root", "util-linux"),
    ("mount", "mount"),
    ("ip", "iproute2"),
    ("nft", "nftables"),
];

pub struct Host {
    pub cgroups: Hierarchies,
    pub nsenter: PathBuf,
    pub containerd: PathBuf,
    pub shim: PathBuf,
    pub busybox: PathBuf,
    /// It holds the kubelet, kube-proxy, runc and the CNI plugins.
    pub bundle: PathBuf,
}

impl Host {
    /// The error lists all that is missing, so that one round of installing is enough. Nothing is fetched until then.
    pub fn inspect(progress: Progress) -> Result<Self, Error> {
        let mut missing = Vec::new();
        if !rustix::process::geteuid().is_root() {
            missing.push("root, to make cgroups and to give the node user ids of its own".to_owned());
        }
        if read("/proc/sys/user/max_user_namespaces").unwrap_or_default().trim().parse().unwrap_or(0_u64) == 0 {
            missing.push("user namespaces, which this kernel lacks or user.max_user_namespaces turns off".to_owned());
        }
        let (mounts, membership) = (read("/proc/self/mountinfo")?, read("/proc/self/cgroup")?);
        let cgroups = Hierarchies::find(&mounts, &membership, |file| fs::read_to_string(file).unwrap_or_default());
        let cgroups = cgroups.map_err(|lack| missing.push(lack.to_string()));

        let mut find = |path: &str, program: &str, package: &str| {
            let found = env::split_paths(path).map(|folder| folder.join(program)).find(|file| file.is_file());
            let found = found.and_then(|file| std::path::absolute(file).ok());
            found.ok_or_else(|| missing.push(format!("the program {program} (Debian's package is {package})")))
        };
        let [_, nsenter, ..] = BASIC.map(|(program, package)| find(SYSTEM_PATH, program, package));
        let path = env::var("PATH").unwrap_or_else(|_| SYSTEM_PATH.into());
        let containerd = find(&path, "containerd", "containerd");
        let shim = find(&path, "containerd-shim-runc-v2", "containerd");
        let busybox = find(&path, "busybox", "busybox-static");
        if let Some(shared) = busybox.as_ref().ok().filter(|file| needs_libraries(file)) {
            missing.push(format!("a static busybox, which {} is not (Debian's is busybox-static)", shared.display()));
        }
        match (cgroups, nsenter, containerd, shim, busybox) {
            (Ok(cgroups), Ok(nsenter), Ok(containerd), Ok(shim), Ok(busybox)) if missing.is_empty() => {
                Ok(Self { cgroups, nsenter, containerd, shim, busybox, bundle: tools::prefix_of("kubelet", progress)? })
            }
            _ => Err(Error::Missing(missing)),
        }
    }

    /// The cgroups of the sandbox with this folder, which are named after it.
    pub fn cgroups_of(&self, sandbox: &Path) -> Vec<PathBuf> {
        self.cgroups.groups(&sandbox.file_name().unwrap_or_default().to_string_lossy())
    }
}

/// A linker puts the path of the dynamic loader in a program's first page.
fn needs_libraries(program: &Path) -> bool {
    let bytes = fs::read(program).unwrap_or_default();
    memchr::memmem::find(&bytes[..bytes.len().min(4096)], b"/ld-").is_some()
}

fn read(file: &str) -> Result<String, Error> {
    fs::read_to_string(file).map_err(cannot(format!("read {file}")))
}
