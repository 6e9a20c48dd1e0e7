# shellcheck shell=bash
# Which volumes have held data. Without AWS permissions, an instance knows only those that it has mounted itself.

is_used() {
  local volume_id=$1
  [[ -e $STATE_DIR/$volume_id ]]
}

record_use() {
  local volume_id=$1
  touch "$STATE_DIR/$volume_id"
}
