# shellcheck shell=bash
# The frame. The mode's piece supplies boot, tick and on_failure.

# cloud-init runs user data once, so the script makes itself a service that runs at every boot.
# KillMode=process: a crash of the agent does not take down what the start script left running.
# The condition holds only on this instance, so an image made from it does not boot as this server.
install_agent() {
  install -m 700 "$0" /usr/local/sbin/attach-eni
  rm -rf "$STATE_DIR"
  mkdir -p /etc/berth "$STATE_DIR" /var/lib/cloud/instance/berth
  unpack_files
  printf '%s\n' >/etc/systemd/system/attach-eni.service \
    '[Unit]' {Wants,After}=network-online.target ConditionPathExists=/var/lib/cloud/instance/berth \
    '[Service]' 'ExecStart=/usr/local/sbin/attach-eni run' Type=notify NotifyAccess=all User=root \
    TimeoutStartSec=infinity Restart=on-failure RestartSec=5 RestartPreventExitStatus=78 KillMode=process \
    StandardOutput=journal+console \
    '[Install]' WantedBy=multi-user.target
  systemctl enable attach-eni
  systemctl restart --no-block attach-eni
}

# Stops the service and unmounts its volumes. Returns 1 if one is still in use.
release() {
  stop_service
  unmount_volumes
}

run_agent() {
  mkdir -p "$RUN_DIR"
  # Of the user's values, only those meant for the agent reach it; any other could collide with its variables.
  # shellcheck disable=SC1091
  eval "$(
    . "$STATE_DIR/environment"
    for name in ${!AWS_ENDPOINT_URL@} ${!AWS_EC2_METADATA@} ${!BERTH_@}; do echo "export $name=${!name@Q}"; done
  )"
  # Only a shutdown takes the service down. Package upgrades restart units too, and an operator may pause the watchdog.
  trap 'trap - EXIT ERR; [[ $(systemctl is-system-running) != stopping ]] || { step stop; release; }; exit 0' TERM
  trap '((BASH_SUBSHELL)) || fail attach-eni "line $LINENO exited with $?" "read the output above"' ERR
  trap 'set +e; trap - ERR; announce failed; on_failure' EXIT

  announce starting
  boot
  step watch
  : >"$RUN_DIR/$$"
  while true; do
    nap "${BERTH_WATCHDOG_SECONDS:-5}"
    tick
  done
}

# cloud-init gives no argument, and the unit gives "run".
if (($#)); then run_agent; else install_agent; fi
