# shellcheck shell=bash
# The verbs. Nothing has been started yet, so a shutdown has nothing to do.

end_launch() {
  read_tagged_asgs && abandon_launch
}

# In instance mode, or if AWS cannot be told, systemd starts the loader again.
on_exit() {
  set +e
  trap - ERR
  announce failed
  if [[ $MODE == instance ]]; then
    pause_after_failure
  elif wait_for 60 end_launch; then
    exit_for_good
  fi
}

main() {
  local verb=${1-install}

  set_shell_options
  case $verb in
    install) install_units ;;
    status)
      echo "The loader of version $VERSION has yet to fetch the agent. journalctl -u attach-eni says why."
      exit 1
      ;;
    stop) ;;
    run)
      start_up
      replace_self
      ;;
    *) print_usage ;;
  esac
}

if [[ ${BASH_SOURCE[0]} == "$0" ]]; then
  main "$@"
fi
