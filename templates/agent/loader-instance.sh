# shellcheck shell=bash

# systemd starts the loader again.
on_failure() {
  linger
}
