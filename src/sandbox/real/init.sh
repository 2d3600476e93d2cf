# The node's process 1. When it ends, the kernel ends every container and drops every mount.
set -u
export PATH="/opt/bin:/opt/node/bin:$PATH" HOME=/run

# The kubelet tells a reboot by this, and the kernel's own stays the same.
mount --bind /etc/boot-id /proc/sys/kernel/random/boot_id || exit
mount --make-rshared / || exit

# A program that stops takes the node with it, and the end of its log says why.
serve() {
  "$@" >>"/var/log/$1.log" 2>&1
  tail -n 10 "/var/log/$1.log"
  echo "$1 stopped"
  kill -s TERM 1
}
trap 'exit 1' TERM

serve containerd --config=/etc/containerd.toml &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.1; done
serve kubelet --config=/etc/kubelet.json --kubeconfig=/etc/kubeconfig --hostname-override="$NODE" --node-ip="$ADDRESS" &
serve kube-proxy --config=/etc/kube-proxy.json &
wait
