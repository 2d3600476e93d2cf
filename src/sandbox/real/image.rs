//! The one image that the sandbox brings: the machine's static busybox. It also holds each pod's namespaces open.

use std::{
    fs::{self, File},
    io,
    path::Path,
    process::Command,
};

use tar::{Builder, EntryType, Header};

use super::network::NODE_REGISTRY;
use crate::sandbox::{
    control_plane::ControlPlane,
    error::{Error, cannot},
    node::ARCHITECTURE,
    process::Supervisor,
};

/// What `busybox` is short for. The node looks for Docker Hub's images in the sandbox's registry.
pub const BUSYBOX: &str = "docker.io/library/busybox:latest";

pub fn push(busybox: &Path, plane: &ControlPlane, supervisor: &Supervisor) -> Result<(), Error> {
    let layer = "busybox.tar";
    write_layer(busybox, &plane.folder.join(layer)).map_err(cannot(format!("pack {}", busybox.display())))?;
    let image = BUSYBOX.replace("docker.io", &NODE_REGISTRY.to_string());
    let platform = format!("--set-platform=linux/{ARCHITECTURE}");
    for arguments in [
        &["append", "--oci-empty-base", "--new_layer", layer, "--new_tag", &image][..],
        &["mutate", &image, &platform, "--env=PATH=/bin", "--cmd=sleep,infinity"],
    ] {
        let mut crane = plane.command("crane")?;
        crane.args(arguments).arg("--insecure");
        supervisor.spawn("crane", &mut crane, plane.folder.join("busybox.log"))?.finish()?;
    }
    Ok(())
}

fn write_layer(busybox: &Path, file: &Path) -> io::Result<()> {
    let header = |kind, mode, size: usize| {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size as u64);
        header
    };
    let (mut layer, program) = (Builder::new(File::create(file)?), fs::read(busybox)?);
    for (folder, mode) in [("bin", 0o755), ("tmp", 0o1777)] {
        layer.append_data(&mut header(EntryType::Directory, mode, 0), folder, io::empty())?;
    }
    layer.append_data(&mut header(EntryType::Regular, 0o755, program.len()), "bin/busybox", &program[..])?;
    let applets = Command::new(busybox).arg("--list").output()?.stdout;
    for applet in String::from_utf8_lossy(&applets).lines().filter(|applet| *applet != "busybox") {
        layer.append_link(&mut header(EntryType::Symlink, 0o777, 0), format!("bin/{applet}"), "busybox")?;
    }
    layer.finish()
}
