# shellcheck shell=bash
# Showing the validate script files at their real paths, which nothing else on the server sees.

# Covers a folder with a layer that takes every write, in the copy of the tree at STAGE/root.
cover() {
  local stage=$1 folder=$2
  local layer inner

  layer=$(mktemp --directory "$stage/XXXXXX") && mkdir "$layer"/{upper,work} &&
    chown --reference "$folder" "$layer/upper" && chmod --reference "$folder" "$layer/upper" &&
    mount --types overlay --options "lowerdir=$folder,upperdir=$layer/upper,workdir=$layer/work" overlay "$stage/root$folder" ||
    return 1
  # A layer hides what is mounted below its folder.
  findmnt --list --noheadings --output TARGET | while read -r inner; do
    if [[ $inner == "${folder%/}"/?* && $inner != "$stage"* ]]; then
      mount --bind "$inner" "$stage/root$inner" 2>/dev/null
    fi
  done || true
}

# Prints the folders that placing the files may write to, each before those inside it.
print_written_folders() {
  local path folder

  {
    printf '%s\n' "${PLACES[@]}" | cut -sd ' ' -f 2
    cat "$STATE_DIR/$PLACED" 2>/dev/null || true
    for folder in "$STATE_DIR" $(print_mount_points); do
      echo "$folder/$PLACED"
    done
  } | while read -r path; do
    folder=$(realpath -m "${path%/*}/")
    while [[ ! -d ${folder:-/} ]]; do
      folder=${folder%/*}
    done
    echo "${folder:-/}"
  done | LC_ALL=C sort -u
}

# call_afresh FUNCTION COMMAND...: has the command start a shell that knows PLACES, and calls the function.
call_afresh() {
  local function=$1
  shift
  "$@" bash -c ". /run/attach-eni && set_shell_options && ${PLACES[*]@A} && $function"
}

# Runs in a mount namespace of its own.
enter_stage() {
  local stage=$RUN_DIR/stage folder

  mkdir -p "$stage" && mount --types tmpfs --options mode=700 stage "$stage" &&
    mkdir "$stage/root" && mount --rbind / "$stage/root" || exit 1
  for folder in $(print_written_folders); do
    cover "$stage" "$folder" || { echo "$folder cannot be covered, which takes the kernel's module overlay" && exit 1; }
  done
  call_afresh validate_on_stage chroot "$stage/root"
}

validate_on_stage() {
  # shellcheck disable=SC2329 # Placing the files calls it.
  fail() {
    echo "$1: $2"
    exit 1
  }
  place_files
  run_script validate 60
}

run_staged() {
  call_afresh enter_stage unshare --mount
}

# Succeeds if validate passes what PLACES lists. Otherwise VERDICT says why not.
is_valid() {
  local status=0

  if ! has_script validate; then
    return 0
  fi
  write_environment || true
  run_staged &>"$RUN_DIR/validate" &
  wait $! || status=$?
  tail -n 20 "$RUN_DIR/validate" >&2
  VERDICT="validate exited with $status: $(tail -n 3 "$RUN_DIR/validate")"
  return $status
}

require_valid() {
  if [[ ! -e $STATE_DIR/validated ]]; then
    is_valid || fail 'the files and secrets' "$VERDICT" 'correct them, or the validate script'
    : >"$STATE_DIR/validated"
  fi
}
