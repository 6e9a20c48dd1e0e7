#!/bin/bash
# Builds a Debian 12 root disk, kernel and initrd into the given directory, with what Debian's EC2 image uses for
# its network (cloud-init, netplan, systemd-networkd) and without jq or the AWS CLI.
# NetworkManager, which RHEL uses, is there but switched off.
set -euo pipefail

out=$1
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

packages=linux-image-cloud-amd64,systemd-sysv,udev,dbus,cloud-init,netplan.io,iproute2,curl,e2fsprogs,xfsprogs
unshare --mount mmdebstrap --variant=minbase --include="$packages,network-manager" bookworm "$root"

# With any other data source, cloud-init would look for a metadata service.
echo 'datasource_list: [NoCloud]' >"$root/etc/cloud/cloud.cfg.d/99-nocloud.cfg"
echo '/dev/vda / ext4 defaults 0 1' >"$root/etc/fstab"
systemctl --root="$root" enable systemd-networkd
systemctl --root="$root" disable NetworkManager NetworkManager-wait-online

mkdir -p "$out"
cp "$root"/boot/vmlinuz-* "$out/kernel"
cp "$root"/boot/initrd.img-* "$out/initrd"
mkfs.ext4 -qF -d "$root" "$out/root.partial" 2G
mv "$out/root.partial" "$out/root.img"
