//! The network that the real node shares with its control plane, and the user namespace that owns it.
//!
//! No interface leads out of it. The caller reaches the API server and the registry through ports that this process
//! relays.

use std::{
    ffi::OsStr,
    fs::{self, File},
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    process::Command,
};

use super::host::{Host, SYSTEM_PATH};
use crate::sandbox::{
    error::{Error, cannot},
    process::{Process, Supervisor},
};

pub const NODE_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 200, 0, 1);
/// The registry, as the node and its pods reach it.
pub const NODE_REGISTRY: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(NODE_ADDRESS), 5000);
pub const PODS: &str = "10.201.0.0/24";
pub const SERVICES: &str = "10.202.0.0/16";
/// The Service `kubernetes` gets the first address.
pub const API_SERVICE: Ipv4Addr = Ipv4Addr::new(10, 202, 0, 1);

/// The machine's user and group that are the node's root: above the ranges that useradd, LXD and systemd hand out.
///
/// It must never be 0. A kubelet sets `vm.overcommit_memory` and `kernel.panic` if it can, and the kernel allows that
/// by the machine's user id, whatever the namespace.
pub const ROOT: u32 = 1_900_000_000;

/// A handle that holds for as long as the process that [`Network::create`] returns with it.
#[derive(Clone)]
pub struct Network {
    nsenter: PathBuf,
    namespaces: PathBuf,
}

impl Network {
    pub fn create(host: &Host, supervisor: &Supervisor, folder: &Path) -> Result<(Self, Process), Error> {
        let mut hold = system("unshare");
        hold.args(["--user", "--net", "sh", "-c", "echo made; exec sleep infinity"]);
        let mut holder = supervisor.spawn("unshare", &mut hold, folder.join("namespaces.log"))?;
        holder.wait_until(|holder| holder.log().starts_with("made").then_some(()))?;
        let process = PathBuf::from(format!("/proc/{}", holder.id()));
        for map in ["uid_map", "gid_map"] {
            let action = format!("give the node the 65536 user and group ids from {ROOT}");
            fs::write(process.join(map), format!("0 {ROOT} 65536")).map_err(cannot(action))?;
        }

        let network = Self { nsenter: host.nsenter.clone(), namespaces: process.join("ns") };
        // With no default route, a Service's address needs one of its own, or no packet would reach kube-proxy's rules.
        let steps = format!(
            "ip link set lo up
             ip link add node up type bridge
             ip address add {NODE_ADDRESS}/32 dev node
             ip route add {SERVICES} dev node"
        );
        let mut set_up = network.command("/bin/sh");
        set_up.args(["-ec", &steps]).env("PATH", SYSTEM_PATH);
        supervisor.spawn("ip", &mut set_up, folder.join("network.log"))?.finish()?;
        Ok((network, holder))
    }

    /// The folder that holds `net` and `user`.
    pub fn namespaces(&self) -> &Path {
        &self.namespaces
    }

    pub fn open(&self) -> Result<File, Error> {
        File::open(self.namespaces.join("net")).map_err(cannot("open the node's network"))
    }

    /// A program in this network, with the caller's user and files.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(&self.nsenter);
        command.arg(format!("--net={}/net", self.namespaces.display())).arg("--").arg(program);
        command
    }

    /// As [`Self::command`]. Its working folder stays writable, wherever that is.
    pub fn command_with_read_only_tmp(&self, program: impl AsRef<OsStr>) -> Command {
        let script = r#"mount --rbind /tmp /tmp; mount -o remount,bind,ro /tmp; exec "$@""#;
        let mut command = self.command("/usr/bin/env");
        command.arg(format!("PATH={SYSTEM_PATH}")).args(["unshare", "--mount", "sh", "-ec", script, "sh"]).arg(program);
        command
    }
}

/// One of the machine's basic programs, with none of the caller's variables.
pub(super) fn system(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", SYSTEM_PATH);
    command
}
