# Starts the node. It runs as the machine's root, in the node's folder and a mount namespace of its own.
# The arguments are the cgroups to make.
set -eu
umask 022

for group; do
  # The kernel lets the last boot's cgroups go only when all their processes have ended.
  while [ -d "$group" ]; do find "$group" -depth -type d -delete 2>/dev/null || sleep 0.1; done
  mkdir "$group"
  # On cgroup v1, a new cpuset is empty and takes no process.
  if [ "$HIERARCHIES" != unified ] && [ -e "$group/cpuset.cpus" ]; then
    cat "$group/../cpuset.cpus" >"$group/cpuset.cpus"
    cat "$group/../cpuset.mems" >"$group/cpuset.mems"
  fi
  chown -R "$ROOT:$ROOT" "$group"
  echo $$ >"$group/cgroup.procs"
done

mkdir -p root var volumes
chown "$ROOT:$ROOT" var
chmod -R a+rX etc
chmod 755 volumes

# The node gets a root of its own, or a hostPath volume could write to the machine's /tmp.
mount -t tmpfs -o "mode=755,uid=$ROOT,gid=$ROOT" node root
mkdir -p root/dev/shm root/opt/bin root/proc root/sys root/run root/tmp root/machine

# show SOURCE PATH ro|rw
show() {
  if [ -d "$1" ]; then mkdir "root$2"; else touch "root$2"; fi
  mount --bind -o "$3" "$1" "root$2"
}
for path in /usr /bin /sbin /lib /lib64; do
  if [ -e $path ]; then show $path $path ro; fi
done
for device in null zero full random urandom tty; do show /dev/$device /dev/$device rw; done
ln -s /proc/self/fd root/dev/fd
show "$BUNDLE" /opt/node ro
show "$CONTAINERD" /opt/bin/containerd ro
show "$SHIM" /opt/bin/containerd-shim-runc-v2 ro
show etc /etc ro
show var /var rw
show volumes /volumes rw
# A user namespace may mount its own of these only where one is in full view already.
mount -t proc proc root/proc
mount -t sysfs sysfs root/sys

cd root
pivot_root . machine
cd /
umount --lazy /machine
rmdir /machine

# From here on it is an unprivileged user, for whom the kernel keeps the read-only mounts so.
exec nsenter --user="$NAMESPACES/user" --net="$NAMESPACES/net" unshare --mount --cgroup --uts --ipc sh /etc/mounts.sh
