# shellcheck shell=bash

# `berth roll` shows this tag in metadata before it retires a server.
is_retired() {
  metadata "tags/instance/${PROTOCOL[tag.retired]}"
}
