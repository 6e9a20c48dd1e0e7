# shellcheck shell=bash
# This group has no volumes.

mount_volumes() { :; }
check_volumes() { :; }
unmount_volumes() { :; }
