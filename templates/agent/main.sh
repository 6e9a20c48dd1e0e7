# shellcheck shell=bash
# The verbs.

# Says that the server is down, or it would count as up for as long as it takes to reboot.
shut_down() {
  local status=0

  step stop
  "$MODE::publish" unhealthy &
  stop_and_unmount || status=1
  # It does not wait for every child, since the mask is one.
  wait $! || true
  return $status
}

main() {
  local verb=${1-install}

  set_shell_options
  take_timeouts
  if has_secrets && [[ $verb != install ]]; then
    mask_output
  fi
  case $verb in
    install) install_units ;;
    status) print_status || exit 1 ;;
    stop)
      import_environment
      shut_down
      ;;
    run)
      start_up
      if changes_in_place; then
        load_content
      fi
      "$MODE::boot"
      watch
      ;;
    *) print_usage ;;
  esac
}

if [[ ${BASH_SOURCE[0]} == "$0" ]]; then
  main "$@"
fi
