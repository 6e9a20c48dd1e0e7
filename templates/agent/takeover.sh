# shellcheck shell=bash
# A launch: prepare, decide, fence, take, prove.
# Each function that await repeats looks before it acts, so a launch can be cut off anywhere and run again.

# Until AWS says when the launch began, a guess that is early enough to report that AWS is out of reach.
DEADLINE=$((EPOCHSECONDS + LAUNCH_TIMEOUT * 3 / 4))
# The ids of the attachments that this instance has ended.
DETACHED=

# time_left LIMIT: prints the seconds until the deadline, within the limit, and at least one.
time_left() {
  local left=$((DEADLINE - EPOCHSECONDS))
  echo $((left < 1 ? 1 : left < $1 ? left : $1))
}

await() {
  wait_for $((DEADLINE - EPOCHSECONDS)) "$@" || fail "${OBSTACLE[@]}"
}

need_time() {
  ((EPOCHSECONDS + $1 < DEADLINE)) ||
    fail "$ASG" 'it is too late to take over' 'apply again, or raise rollout.launchTimeoutSeconds'
}

# An ASG that has yet to prove itself has only as long as Terraform waits for it, however often it launches.
# The deadline comes a little before the hook's, which leaves time to say what went wrong.
set_deadline() {
  survey && [[ ${LAUNCHED[$INSTANCE]:-} ]] || return
  local start=${BORN[$ASG]}
  [[ ! ${PROVEN[$ASG]} ]] || start=${LAUNCHED[$INSTANCE]}
  DEADLINE=$(($(date -d "$start" +%s) + LAUNCH_TIMEOUT * 19 / 20))
}

check_standing() {
  ! is_leaving "$INSTANCE" || fail "$INSTANCE" "$ASG has let it go" 'none if the replacement works'
}

# Nothing is taken from a stranger or a successor. Sets PREDECESSOR to the instance that has what this one lacks.
check_holders() {
  local id holder
  PREDECESSOR=none
  for id in $VOLUME_IDS "${ENI_ID[@]}"; do
    [[ ${SERVER_OF[$id]:-} ]] || blocked "$id" 'it is gone, or has lost its tags' 'apply again' || return
    holder=${HOLDER[$id]:-$INSTANCE}
    [[ $holder != "$INSTANCE" ]] || continue
    is_predecessor "$holder" ||
      blocked "$id" "it is held by $holder, which is not a predecessor" 'detach it, or name its group in takeOverFrom' ||
      return
    [[ ${DOOMED[$id]} != true ]] ||
      blocked "$id" "it would be deleted with $holder" 'clear DeleteOnTermination' || return
    PREDECESSOR=$holder
  done
}

decide() {
  local entry name id kind
  survey && check_standing && check_holders || return
  for entry in "${INTERFACES[@]}"; do
    read -r _ id _ kind <<<"$entry"
    [[ $kind != public || ${PUBLIC_IP[$id]} ]] || blocked "$id" 'it has no Elastic IP' 'apply again' || return
  done
  for name in $FOREIGN; do
    [[ ${DESIRED[$name]:-0} == [01] ]] || fail "$name" 'it has several servers' 'name only groups of one in takeOverFrom'
  done
  # A server that is down may always be replaced.
  ! is_serving "$PREDECESSOR" || { claim && : >"$STATE_DIR/replacing"; }
}

# scale ASG CAPACITY
scale() {
  local action=(SetDesiredCapacity)
  [[ ${PROVEN[$1]} != foreign ]] || action=(UpdateAutoScalingGroup MinSize=0)
  autoscaling "${action[@]}" "AutoScalingGroupName=$1" "DesiredCapacity=$2" && DESIRED[$1]=$2 && log "scaled $1 to $2"
}

# Makes every older instance go and stay gone.
fence() {
  local asg id
  check_standing
  check_holders || { survey; return 1; }
  for asg in $GENERATIONS; do
    [[ ${DESIRED[$asg]} == 0 ]] || ! is_older_asg "$asg" "$ASG" || scale "$asg" 0 || return
  done
  for id in ${MEMBERS[$ASG]}; do
    ! is_older "$id" || is_leaving "$id" ||
      autoscaling TerminateInstanceInAutoScalingGroup "InstanceId=$id" ShouldDecrementDesiredCapacity=false || return
  done
}

refence() {
  read_asgs && fence
}

# Comes before the first change in each round of take, since anything may have happened since the last.
may_take() {
  $fenced || { refence && fenced=true; }
}

# complete_hook INSTANCE RESULT: ends whichever hook of Berth's holds the instance. Fails if none does (yet).
complete_hook() {
  local name=terminate
  [[ ${LIFECYCLE[$1]:-} == *Wait && ${PROVEN[${ASG_OF[$1]}]} != foreign ]] || return
  [[ ${LIFECYCLE[$1]} != Pending* ]] || name=launch
  autoscaling CompleteLifecycleAction "AutoScalingGroupName=${ASG_OF[$1]}" "InstanceId=$1" \
    "LifecycleHookName=berth-$name" "LifecycleActionResult=$2"
}

# attach NetworkInterface|Volume ID [KEY=VALUE...]
attach() {
  ec2 "Attach$1" "$1Id=$2" "InstanceId=$INSTANCE" "${@:3}" && log "attached $2" && return
  [[ ! $ERROR =~ AttachmentLimit|Combination|Zone|Key ]] || fail "$2" "${OBSTACLE[@]:1}"
  return 1
}

# A volume is never detached from another instance. The predecessor unmounts and detaches it (see leave), or it comes
# free when that one is terminated. Until then the predecessor keeps its ENIs, and goes on serving.
take_volume() {
  local holder=${HOLDER[$1]}
  if [[ $holder ]]; then
    # A predecessor that does not let go need not sit out its hook.
    if ! is_answering "$holder" || ((SECONDS >= PATIENCE)); then
      may_take && complete_hook "$holder" ABANDON
    fi
    blocked "$1" "$holder may still write to it" 'stop that instance by force'
  else
    may_take && attach Volume "$1" "Device=$2"
  fi
}

take_eni() {
  local holder=${HOLDER[$1]} id=${ATTACHMENT[$1]}
  if [[ $holder ]]; then
    if [[ $DETACHED != *$id* ]]; then
      may_take && ec2 DetachNetworkInterface "AttachmentId=$id" Force=true && DETACHED+=$id || return
    fi
    blocked "$1" "$holder has not released it" 'stop that instance by force'
  else
    may_take && attach NetworkInterface "$1" "DeviceIndex=$2" NetworkCardIndex=0
  fi
}

# take READ TAKE-ONE ENTRY...: one round, in which each entry gets its turn, so that their waits overlap.
take() {
  local entry id slot fenced=false status=0
  "$1" || return
  for entry in "${@:3}"; do
    read -r _ id slot _ <<<"$entry"
    [[ ${HOLDER[$id]} == "$INSTANCE" ]] || "$2" "$id" "$slot" || status=1
  done
  return $status
}

# The last look: still wanted, and still whole. A reply may be lost, so InService counts as success too.
enter_service() {
  read_asgs && check_standing || return
  { repair_links && watch_volumes; } ||
    blocked "server $SERVER" 'it lost an ENI or a volume' 'read the output above' || return
  [[ ${LIFECYCLE[$INSTANCE]} =~ InService|Proceed ]] || { set_state proven true && complete_hook "$INSTANCE" CONTINUE; }
}

launch() {
  need_time 0
  configure_primary_link || true
  LAUNCH_TIMEOUT=$(time_left "$LAUNCH_TIMEOUT") prepare

  step decide
  await decide
  save_peers
  drain

  step fence
  # Better to leave the predecessor in peace than to run out of time with the server down.
  ! is_serving "$PREDECESSOR" || need_time $((LAUNCH_TIMEOUT / 10))
  # What decide or drain has just read will do for a first try.
  fence || await refence

  step take
  PATIENCE=$((SECONDS + 20))
  await take read_volumes take_volume "${VOLUMES[@]}"
  await take read_enis take_eni "${INTERFACES[@]}"
  configure_links "$(time_left 120)"
  mount_volumes "$(time_left 120)"

  local HEALTH_TIMEOUT=$HEALTH_TIMEOUT
  HEALTH_TIMEOUT=$(time_left "$HEALTH_TIMEOUT")
  start_service
  await_health
  step prove
  # Only a roll waits for the cluster. If every launch did, a quorum could never form: b is created after a.
  [[ ! -e $STATE_DIR/replacing ]] || wait_for "$(time_left "$HEALTH_TIMEOUT")" check ready ||
    fail 'the ready check' "it did not pass ($(tail -n 3 "$RUN_DIR/ready"))" 'repair the cluster'
  await each_target "$INSTANCE" elb RegisterTargets
  [[ ! -e $STATE_DIR/balanced ]] || await each_target "$INSTANCE" target_is healthy
  await enter_service
}
