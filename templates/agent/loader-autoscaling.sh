# shellcheck shell=bash

give_up() {
  read_asgs && abandon_launch
}

# If AWS cannot be told, systemd starts the loader again.
on_failure() {
  if [[ $INSTANCE ]] && wait_for 60 give_up; then
    exit_for_good
  fi
}
