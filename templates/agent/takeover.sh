# shellcheck shell=bash
# A launch: prepare, decide, fence, take, prove.
# Each function that await repeats looks before it acts, so a launch can be cut off anywhere and run again.

DEADLINE=$((EPOCHSECONDS + LAUNCH_TIMEOUT))
DOUBTS=0
declare -A TAKEN

# time_left [LIMIT]: prints the seconds until the deadline, within the limit, and at least one.
time_left() {
  local left=$((DEADLINE - EPOCHSECONDS)) limit=${1:-$LAUNCH_TIMEOUT}
  echo $((left < 1 ? 1 : left < limit ? left : limit))
}

await() {
  wait_for "$(time_left)" "$@" || fail "${OBSTACLE[@]}"
}

need_time() {
  ((EPOCHSECONDS + $1 < DEADLINE)) ||
    fail "$ASG" 'it is too late to take over' 'apply again, or raise rollout.launchTimeoutSeconds'
}

# An ASG that has yet to prove itself has only as long as Terraform waits for it, however often it launches.
# The deadline comes a little before the hook's, which leaves time to say what went wrong.
set_deadline() {
  survey && [[ ${LAUNCHED[$INSTANCE]:-} ]] || blocked "${OBSTACLE[@]}" || return
  local start=${BORN[$ASG]}
  [[ ! ${PROVEN[$ASG]} ]] || start=${LAUNCHED[$INSTANCE]}
  DEADLINE=$(($(date -d "$start" +%s) + LAUNCH_TIMEOUT * 19 / 20))
}

check_standing() {
  ! is_leaving "$INSTANCE" ||
    fail "$INSTANCE" "$ASG has let it go" 'none, if a newer instance took its place'
}

# Nothing is taken from a stranger or a successor. Reads lag, so it takes several looks to be sure of one.
check_holders() {
  local id holder
  for id in $ENI_IDS $VOLUME_IDS; do
    [[ ${HOLDER[$id]+known} ]] || blocked "$id" "it is gone, or lacks the tag berth:group=$GROUP" 'apply again' || return
    holder=${HOLDER[$id]:-$INSTANCE}
    [[ $holder == "$INSTANCE" ]] || is_predecessor "$holder" && continue
    blocked "$id" "it is held by $holder, which is not a predecessor" 'detach it, or name that group in takeOverFrom'
    is_leaving "$holder" || ((++DOUBTS < 8)) || fail "${OBSTACLE[@]}"
    nap 1
    read_instances
    return 1
  done
}

decide() {
  local entry name id kind
  survey && check_standing && check_holders || return
  for entry in "${INTERFACES[@]}"; do
    read -r name id _ kind <<<"$entry"
    EXPECTED_ADDRESSES[$name]=${ADDRESSES[$id]}
    [[ $kind != public || ${PUBLIC_IP[$id]} ]] || blocked "$id" 'it has no Elastic IP' 'apply again' || return
  done
  for name in $FOREIGN; do
    ((${DESIRED[$name]:-0} < 2)) || fail "$name" 'it runs several servers' 'name only groups of one in takeOverFrom'
  done
  # The marker says that the claim was granted before a restart. Without a live older instance, none is needed.
  for id in "${!ASG_OF[@]}"; do
    if [[ ! -e $STATE_DIR/replacing ]] && is_older "$id" && ! is_leaving "$id"; then
      claim || return
      ! predecessor_serves || : >"$STATE_DIR/replacing"
      return
    fi
  done
}

predecessor_drained() {
  read_asgs && check_standing && each_target "$PREDECESSOR" target_is unused
}

drain() {
  [[ ${TARGETS[*]} ]] && is_answering "$PREDECESSOR" || return 0
  step drain
  # The successor must win the load balancer's approval only if the predecessor had it.
  ! each_target "$PREDECESSOR" target_is healthy || : >"$STATE_DIR/balanced"
  await each_target "$PREDECESSOR" deregister
  wait_for "$(time_left "$DRAIN_SECONDS")" predecessor_drained || true
}

# scale ASG CAPACITY
scale() {
  local action=(SetDesiredCapacity)
  [[ ${PROVEN[$1]} != foreign ]] || action=(UpdateAutoScalingGroup MinSize=0)
  autoscaling "${action[@]}" "AutoScalingGroupName=$1" "DesiredCapacity=$2" && DESIRED[$1]=$2 && log "scaled $1 to $2"
}

# Makes every older instance go and stay gone. It runs again before each change, since anything may have happened.
fence() {
  local id
  read_asgs && check_standing && check_holders || return
  for id in ${GENERATIONS%% "$ASG" *}; do
    [[ ${DESIRED[$id]} == 0 ]] || scale "$id" 0 || return
  done
  for id in ${MEMBERS[$ASG]}; do
    ! is_older "$id" || is_leaving "$id" ||
      autoscaling TerminateInstanceInAutoScalingGroup "InstanceId=$id" ShouldDecrementDesiredCapacity=false || return
  done
}

# complete_hook launch|terminate RESULT [INSTANCE]
complete_hook() {
  local id=${3:-$INSTANCE}
  autoscaling CompleteLifecycleAction "AutoScalingGroupName=${ASG_OF[$id]:-$ASG}" "InstanceId=$id" \
    "LifecycleHookName=berth-$1" "LifecycleActionResult=$2"
}

# attach NetworkInterface|Volume ID [KEY=VALUE...]
attach() {
  ec2 "Attach$1" "$1Id=$2" "InstanceId=$INSTANCE" "${@:3}" && TAKEN[$2]=true && log "attached $2" && return
  [[ ! $ERROR =~ AttachmentLimit|Combination|ZoneMismatch|CustomerKey ]] || fail "$2" "$ERROR" "${OBSTACLE[2]}"
  return 1
}

# lacks ID...: succeeds if one of them is not this instance's yet.
lacks() {
  local id
  for id; do
    [[ ${HOLDER[$id]} == "$INSTANCE" || ${TAKEN[$id]:-} ]] || return 0
  done
  return 1
}

# A volume is never detached from another instance. The predecessor unmounts and detaches it (see leave), or it comes
# free when that one is terminated. Until then the predecessor keeps its ENIs, and goes on serving.
take_volumes() {
  local entry id device
  read_volumes || return
  for entry in "${VOLUMES[@]}"; do
    read -r _ id device _ <<<"$entry"
    lacks "$id" || continue
    if [[ ${HOLDER[$id]} ]]; then
      # A predecessor that does not let go need not sit out its termination hook.
      if ((SECONDS > PATIENCE_ENDS)) && PATIENCE_ENDS=$((SECONDS + 5)) && fence; then
        [[ ${LIFECYCLE[${HOLDER[$id]}]:-} != Terminating:Wait ]] || complete_hook terminate CONTINUE "${HOLDER[$id]}"
      fi
      blocked "$id" "${HOLDER[$id]} may still write to it" 'stop that instance by force'
      return
    fi
    fence && attach Volume "$id" "Device=$device" || return
  done
}

take_enis() {
  local entry id index checked=false status=0
  read_enis || return
  for entry in "${INTERFACES[@]}"; do
    read -r _ id index _ <<<"$entry"
    lacks "$id" || continue
    if [[ ${HOLDER[$id]} && ${TAKEN[${ATTACHMENT[$id]}]:-} ]]; then
      blocked "$id" "${HOLDER[$id]} does not release it" 'stop that instance by force' || status=1
      continue
    fi
    $checked || { fence && checked=true; } || return
    if [[ ${HOLDER[$id]} ]]; then
      ec2 DetachNetworkInterface "AttachmentId=${ATTACHMENT[$id]}" Force=true && TAKEN[${ATTACHMENT[$id]}]=true
      status=1
    else
      attach NetworkInterface "$id" "DeviceIndex=$index" NetworkCardIndex=0 || status=1
    fi
  done
  return $status
}

is_ready() {
  check ready || blocked 'the ready check' "it fails ($(tail -n 3 "$RUN_DIR/ready"))" 'repair the cluster'
}

# The last look: still wanted, and still whole. A reply may be lost, so InService counts as success too.
enter_service() {
  read_asgs && check_standing || return
  repair_links && watch_volumes || blocked "$SERVER" 'it lost a link or a volume' 'read the output above' || return
  [[ ${LIFECYCLE[$INSTANCE]} =~ InService|Proceed ]] || { set_state proven "$INSTANCE" && complete_hook launch CONTINUE; }
}

launch() {
  need_time 0
  LAUNCH_TIMEOUT=$(time_left) prepare
  configure_primary_link || true

  step decide
  await decide
  predecessor_serves || true
  drain

  step fence
  # Better to leave the predecessor in peace than to run out of time with the server down.
  ! predecessor_serves || need_time $((LAUNCH_TIMEOUT / 10))
  await fence

  step take
  PATIENCE_ENDS=$SECONDS
  ! is_answering "$PREDECESSOR" || PATIENCE_ENDS=$((SECONDS + 20))
  await take_volumes
  await take_enis
  configure_links "$(time_left 120)"
  mount_volumes "$(time_left 120)"

  HEALTH_TIMEOUT=$(time_left "$HEALTH_TIMEOUT") start_service
  HEALTH_TIMEOUT=$(time_left "$HEALTH_TIMEOUT") await_health
  step prove
  # Only a roll waits for the cluster. If every launch did, a quorum could never form: b is created after a.
  [[ ! -e $STATE_DIR/replacing ]] || wait_for "$(time_left "$HEALTH_TIMEOUT")" is_ready || fail "${OBSTACLE[@]}"
  await each_target "$INSTANCE" elb RegisterTargets
  [[ ! -e $STATE_DIR/balanced ]] || await each_target "$INSTANCE" target_is healthy
  await enter_service
}
