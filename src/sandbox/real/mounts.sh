# The mounts that only the node's own namespaces can make. It runs as the node's root.
set -eu

mount -t sysfs sysfs /sys
mount -t tmpfs -o mode=755 run /run
mount -t tmpfs tmp /tmp
mkdir -p /var/log
ln -sfn /run /var/run

if [ "$HIERARCHIES" = unified ]; then
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  cd /sys/fs/cgroup
  # The top can hand its controllers down only once it holds no process.
  mkdir init
  echo $$ >init/cgroup.procs
  for controller in $(cat cgroup.controllers); do echo "+$controller" >cgroup.subtree_control; done
else
  mount -t tmpfs -o mode=755 cgroups /sys/fs/cgroup
  cd /sys/fs/cgroup
  for hierarchy in $HIERARCHIES; do
    case $hierarchy in name=*) options=none,$hierarchy ;; *) options=$hierarchy ;; esac
    mkdir "${hierarchy#name=}"
    mount -t cgroup -o "$options" cgroup "${hierarchy#name=}"
  done
fi

cd /
exec unshare --pid --mount-proc --kill-child sh /etc/init.sh
