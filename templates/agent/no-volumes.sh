# shellcheck shell=bash
# This group has no volumes.

declare -A DEVICE
mount_volumes() { :; }
watch_volumes() { :; }
unmount_volumes() { :; }
