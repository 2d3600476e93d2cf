//! Where the node's cgroups go. Each is a new child of one of ours, so the limits on that one still hold.

use std::path::{Path, PathBuf};

/// What a kubelet demands of cgroup v1, and what runc uses beside that.
const V1_NEEDS: [&str; 7] = ["cpu", "cpuacct", "cpuset", "memory", "pids", "devices", "freezer"];
const V2_NEEDS: [&str; 3] = ["cpu", "memory", "pids"];

#[derive(Debug, PartialEq)]
pub enum Hierarchies {
    V1(Vec<Hierarchy>),
    V2 { parent: PathBuf },
}

#[derive(Debug, PartialEq)]
pub struct Hierarchy {
    /// As the kernel spells them: `memory`, `cpu,cpuacct` or `name=systemd`.
    controllers: String,
    parent: PathBuf,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Lack {
    #[error("a writable cgroup file system")]
    FileSystem,
    #[error("a writable cgroup v1 hierarchy with the controller {0}")]
    V1Controller(&'static str),
    #[error("the cgroup controllers cpu, memory and pids (write `+cpu +memory +pids` to {})", .0.display())]
    V2Controllers(PathBuf),
}

/// A writable mount of a cgroup file system.
struct Mount<'a> {
    /// The cgroup that shows at `point`. In a container it is not the hierarchy's top.
    root: &'a str,
    point: &'a Path,
    kind: &'a str,
    options: &'a str,
}

impl<'a> Mount<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (place, source) = line.split_once(" - ")?;
        let (place, source): (Vec<_>, Vec<_>) = (place.split(' ').collect(), source.split(' ').collect());
        let (&[_, _, _, root, point, flags, ..], &[kind, _, options]) = (&place[..], &source[..]) else { return None };
        has(flags, "rw").then_some(Self { root, point: Path::new(point), kind, options })
    }

    fn folder_of(&self, group: &str) -> Option<PathBuf> {
        Some(self.point.components().chain(Path::new(group).strip_prefix(self.root).ok()?.components()).collect())
    }
}

fn has(list: &str, word: &str) -> bool {
    list.split([',', ' ', '\n']).any(|item| item == word)
}

impl Hierarchies {
    /// From the text of `/proc/self/mountinfo` and `/proc/self/cgroup`, and of any file of a cgroup.
    pub fn find(mounts: &str, membership: &str, read: impl Fn(&Path) -> String) -> Result<Self, Lack> {
        let mounts: Vec<_> = mounts.lines().filter_map(Mount::parse).collect();
        let groups: Vec<_> = membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':')).collect();
        // The controllers are in one version or the other, whatever else is mounted.
        if groups.iter().any(|(controllers, _)| has(controllers, "memory")) {
            Self::v1(&mounts, &groups)
        } else {
            Self::v2(&mounts, &groups, read)
        }
    }

    fn v1(mounts: &[Mount], groups: &[(&str, &str)]) -> Result<Self, Lack> {
        let hierarchy = |(controllers, group): &(&str, &str)| {
            let holds =
                |mount: &&Mount| mount.kind == "cgroup" && controllers.split(',').all(|it| has(mount.options, it));
            let parent = mounts.iter().filter(holds).find_map(|mount| mount.folder_of(group))?;
            Some(Hierarchy { controllers: (*controllers).into(), parent })
        };
        let all: Vec<_> = groups.iter().filter_map(hierarchy).collect();
        match V1_NEEDS.into_iter().find(|needed| !all.iter().any(|it| has(&it.controllers, needed))) {
            Some(controller) => Err(Lack::V1Controller(controller)),
            None => Ok(Self::V1(all)),
        }
    }

    /// A cgroup that holds processes, as ours does, cannot hand controllers down. Rather than move anyone or turn
    /// anything on, this goes up to the nearest one that hands them down already.
    fn v2(mounts: &[Mount], groups: &[(&str, &str)], read: impl Fn(&Path) -> String) -> Result<Self, Lack> {
        let (_, group) = groups.iter().find(|(controllers, _)| controllers.is_empty()).ok_or(Lack::FileSystem)?;
        let mut unified = mounts.iter().filter(|mount| mount.kind == "cgroup2");
        let (top, ours) =
            unified.find_map(|mount| Some((mount.point, mount.folder_of(group)?))).ok_or(Lack::FileSystem)?;
        let hands_down = |folder: &&Path| {
            let enabled = read(&folder.join("cgroup.subtree_control"));
            V2_NEEDS.iter().all(|controller| has(&enabled, controller))
        };
        match ours.ancestors().take_while(|folder| folder.starts_with(top)).find(hands_down) {
            Some(parent) => Ok(Self::V2 { parent: parent.into() }),
            None => Err(Lack::V2Controllers(top.join("cgroup.subtree_control"))),
        }
    }

    /// The folders of the cgroups with this name.
    pub fn groups(&self, name: &str) -> Vec<PathBuf> {
        match self {
            Self::V1(all) => all.iter().map(|hierarchy| hierarchy.parent.join(name)).collect(),
            Self::V2 { parent } => vec![parent.join(name)],
        }
    }

    /// What `mounts.sh` is to mount.
    pub fn to_mount(&self) -> String {
        match self {
            Self::V1(all) => all.iter().map(|it| it.controllers.as_str()).collect::<Vec<_>>().join(" "),
            Self::V2 { .. } => "unified".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNIFIED: &str = "35 24 0:30 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate";
    const SESSION: &str = "0::/user.slice/user-1000.slice/session-3.scope\n";

    fn v1_mounts(root: &str, controllers: &[&str]) -> String {
        let line = |it| format!("40 36 0:33 {root} /sys/fs/cgroup/{it} rw,relatime - cgroup cgroup rw,{it}\n");
        controllers.iter().map(line).collect::<String>() + &UNIFIED.replace("cgroup rw,n", "cgroup/unified rw,n")
    }

    #[test]
    fn on_v1_each_hierarchy_gets_a_child_of_our_own_group() {
        let controllers = ["cpu,cpuacct", "cpuset", "memory", "pids", "devices", "freezer", "name=systemd"];
        let membership = controllers.map(|it| format!("3:{it}:/box/job\n")).concat() + SESSION;
        for (root, shown) in [("/", "/box/job"), ("/box/job", "")] {
            let found = Hierarchies::find(&v1_mounts(root, &controllers), &membership, |_| String::new()).unwrap();
            assert_eq!(found.groups("n"), controllers.map(|it| PathBuf::from(format!("/sys/fs/cgroup/{it}{shown}/n"))));
            assert_eq!(found.to_mount(), controllers.join(" "));
        }
        let without_cpu = Hierarchies::find(&v1_mounts("/", &controllers[1..]), &membership, |_| String::new());
        assert_eq!(without_cpu, Err(Lack::V1Controller("cpu")));
    }

    #[test]
    fn on_v2_the_parent_is_the_nearest_group_that_hands_the_controllers_down() {
        let found = Hierarchies::find(UNIFIED, SESSION, |file| match file.to_str().unwrap() {
            "/sys/fs/cgroup/cgroup.subtree_control" => "cpuset cpu io memory pids\n".into(),
            "/sys/fs/cgroup/user.slice/cgroup.subtree_control" => "cpu memory pids\n".into(),
            "/sys/fs/cgroup/user.slice/user-1000.slice/cgroup.subtree_control" => "cpuset memory pids\n".into(),
            _ => String::new(),
        });
        assert_eq!(found, Ok(Hierarchies::V2 { parent: "/sys/fs/cgroup/user.slice".into() }));
    }

    #[test]
    fn what_v2_lacks_is_named() {
        let find = |mounts: &str| Hierarchies::find(mounts, SESSION, |_| "memory pids\n".into());
        assert_eq!(find(UNIFIED), Err(Lack::V2Controllers("/sys/fs/cgroup/cgroup.subtree_control".into())));
        assert_eq!(find(&UNIFIED.replace("rw,nosuid", "ro,nosuid")), Err(Lack::FileSystem));
        assert_eq!(find(""), Err(Lack::FileSystem));
    }
}
