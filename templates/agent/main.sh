# shellcheck shell=bash
# The frame. The pieces above supply run, shut_down, mask_output, testify and on_failure.

# cloud-init runs user data once, so the script makes itself a service that runs at every boot.
install_units() {
  install -m 700 "$0" /usr/local/sbin/attach-eni
  rm -rf "$STATE_DIR"
  mkdir -p /etc/berth "$STATE_DIR" /var/lib/cloud/instance/berth /etc/needrestart/conf.d

  # After an update, Ubuntu's apt would restart the agent and wait for it, while the agent waits for apt in prepare.
  # shellcheck disable=SC2016 # This is Perl.
  echo '$nrconf{override_rc}{"attach-eni"} = 0;' >/etc/needrestart/conf.d/berth.conf

  # The condition holds only on this instance, so an image made from it does not boot as this server.
  # With KillMode=process, stopping or restarting the agent leaves the service running.
  cat >/etc/systemd/system/attach-eni.service <<'UNIT'
[Unit]
Wants=network-online.target attach-eni-stop.service
After=network-online.target attach-eni-stop.service
ConditionPathExists=/var/lib/cloud/instance/berth

[Service]
Type=notify
NotifyAccess=all
User=root
ExecStart=/usr/local/sbin/attach-eni run
TimeoutStartSec=infinity
Restart=on-failure
RestartSec=5
RestartPreventExitStatus=78
KillMode=process
StandardOutput=journal+console

[Install]
WantedBy=multi-user.target
UNIT

  # Only a shutdown stops this one: after the agent, whatever state that is in, and before the network.
  cat >/etc/systemd/system/attach-eni-stop.service <<'UNIT'
[Unit]
After=network-online.target
ConditionPathExists=/var/lib/cloud/instance/berth
RefuseManualStop=yes

[Service]
Type=oneshot
RemainAfterExit=yes
User=root
ExecStop=/bin/bash /run/attach-eni stop
TimeoutStopSec=120
StandardOutput=journal+console
UNIT
  systemctl enable attach-eni
  systemctl restart --no-block attach-eni
}

# Writes the user's scripts and environment, each whole or not at all.
unpack_files() {
  local name draft=$STATE_DIR/draft

  for name in "${!FILES[@]}" "${!BASE64_FILES[@]}"; do
    if [[ -e $STATE_DIR/$name ]]; then
      continue
    elif [[ ${FILES[$name]+set} ]]; then
      printf %s "${FILES[$name]}" >"$draft"
    else
      printf %s "${BASE64_FILES[$name]}" | base64 --decode >"$draft"
    fi
    chmod 700 "$draft"
    mv "$draft" "$STATE_DIR/$name"
  done
}

# Of the user's environment, only what is meant for the agent reaches it; the rest could collide with its variables.
print_overrides() (
  # shellcheck source=/dev/null
  . "$STATE_DIR/environment"
  for name in ${!AWS_ENDPOINT_URL@} ${!AWS_EC2_METADATA@} ${!BERTH_@}; do
    echo "export $name=${!name@Q}"
  done
)

on_error() {
  local status=$1 line=$2
  if ((BASH_SUBSHELL == 0)); then
    fail attach-eni "the command \`$line\` exited with $status" 'read the output above' "${FUNCNAME[1]}"
  fi
}

# Inside a trap, a bare "return" gives the status from before the trap. So every return here states its own.
on_exit() {
  set +e
  trap - ERR
  testify
  announce failed
  on_failure
}

main() {
  local verb=${1-install}
  set -Eeuo pipefail
  shopt -s nullglob
  mkdir -p "$RUN_DIR"
  # Where bash puts here-strings, which must not depend on room on the root disk.
  TMPDIR=$RUN_DIR

  case $verb in
    install) install_units ;;
    stop)
      mask_output
      eval "$(print_overrides)"
      shut_down
      ;;
    run)
      mask_output
      # For the shutdown, by when a volume at /usr/local may hide this file.
      cp "$0" /run/attach-eni.new
      mv /run/attach-eni.new /run/attach-eni
      unpack_files
      eval "$(print_overrides)"
      # Being stopped is no failure.
      trap 'trap - EXIT; exit 0' TERM
      trap 'on_error $? "$BASH_COMMAND"' ERR
      trap on_exit EXIT
      announce starting
      run
      ;;
    *) fail attach-eni "it cannot $verb" 'use systemctl' ;;
  esac
}

if [[ ${BASH_SOURCE[0]} == "$0" ]]; then
  main "$@"
fi
