# shellcheck shell=bash
# What a successor can find out after prepare and before the fence, while its predecessor still serves.

is_on_volume() {
  local path=$1
  local directory

  for directory in $(print_mount_points); do
    [[ $path != "$directory"/* ]] || return 0
  done
  return 1
}

# Bash reads no further than an exit, after which a script may carry other data.
check_script() {
  local name=$1
  local script=$STATE_DIR/$name first interpreter=bash faults

  IFS= read -r first <"$script" || true
  if [[ $first =~ ^#!\ *(/usr/bin/env\ +)?([^ ]+) ]]; then
    interpreter=${BASH_REMATCH[2]}
  fi
  # Until the first start, the volumes and the files are not there.
  if [[ $name == start && $interpreter != -* && "${PLACES[*]}" != *"/${interpreter##*/} "* ]] &&
    ! is_on_volume "$interpreter" && ! (
    # shellcheck source=/dev/null
    . /etc/berth/environment && command -v "$interpreter" >/dev/null
  ); then
    fail 'the start script' "there is no $interpreter to run it" 'install that in the prepare script'
  elif [[ ${interpreter##*/} == bash ]] && ! faults=$(bash -O extglob -n "$script" 2>&1) &&
    ! sed '/^exit\b/q' "$script" | bash -O extglob -n 2>/dev/null; then
    fail "the $name script" "${faults//"$script: "/}" 'correct its syntax'
  fi
}

check_place() {
  local path=$1 owner=$2 mode=$3
  local parent=${path%/*}

  make_model "$path" "$owner" "$mode"
  while [[ $parent && ! -e $parent ]]; do
    parent=${parent%/*}
  done
  if ! is_on_volume "$path" && [[ -d $path || ! -d $parent/ || ! -w $parent/ ]]; then
    fail "$path" 'it is a folder, or its folder cannot be written' 'use another path'
  fi
}

# The kernel reads a mount's options before it looks for the device. So a device that does not exist is refused in the
# same words with sound options as with none.
try_mount() {
  local filesystem=$1 directory=$2 options=$3
  mount --types "$filesystem" --options "$options" /dev/berth-none "$directory" 2>&1 || true
}

check_mount() {
  local name=$1 volume_id=$2 filesystem=$3 directory=$4 owner=$5 options=$6
  local subject="$name ($volume_id)" plain with_options

  make_model "$subject" "$owner" 700
  mkdir -p "$directory" || fail "$subject" "$directory cannot be a folder" 'use another mountPoint'
  plain=$(try_mount "$filesystem" "$directory" defaults)
  with_options=$(try_mount "$filesystem" "$directory" "$options")
  if [[ $plain == *'unknown filesystem'* ]]; then
    fail "$subject" "this kernel cannot mount $filesystem" 'use another image'
  elif [[ $with_options && $with_options != "$plain" ]]; then
    fail "$subject" "$filesystem refuses the options $options" 'correct mountOptions'
  elif ! autoscaling::is_used "$volume_id" && ! command -v "mkfs.$filesystem" >/dev/null; then
    fail "$subject" "there is no mkfs.$filesystem" 'install it in the prepare script'
  fi
}

check_target_group() {
  local arn=$1 id=$2

  call_aws elasticloadbalancing DescribeTargetGroups "TargetGroupArns.member.1=$arn" &&
    ask_client text TargetGroups/member/TargetType || return 1
  if [[ ($id == i-* && $REPLY != instance) || ($id != i-* && $REPLY != ip) ]]; then
    fail "$arn" "it takes targets of the type $REPLY" 'give the target that type, or use another target group'
  fi
}

rehearse() {
  local name place path owner mode volume volume_id filesystem directory options

  # A spare has done this while it waited.
  if [[ -e $STATE_DIR/rehearsed ]]; then
    require_valid
    return 0
  fi
  step rehearse
  for name in start stop step-down reload validate health-check ready-check; do
    if has_script "$name"; then
      check_script "$name"
    fi
  done
  for place in "${PLACES[@]}"; do
    read -r _ path owner mode _ <<<"$place"
    check_place "$path" "$owner" "$mode"
  done
  for volume in "${VOLUMES[@]}"; do
    read -r name volume_id _ filesystem directory owner options <<<"$volume"
    if [[ $directory != - ]]; then
      check_mount "$name" "$volume_id" "$filesystem" "$directory" "$owner" "$options"
    fi
  done
  await $((LAUNCH_TIMEOUT / 10)) each_target "$INSTANCE" check_target_group
  require_valid
  : >"$STATE_DIR/rehearsed"
}
