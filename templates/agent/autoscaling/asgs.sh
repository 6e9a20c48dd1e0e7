# shellcheck shell=bash
# Reading the deployment's Auto Scaling groups ("ASGs"). Nothing here changes anything.

# What AWS last said, as ID.FIELD for each ASG, instance, ENI and volume. Each call of load names its fields.
# Lists of ids stand under plain keys, such as "asgs" and "enis"; "generations" has this server's ASGs.
# The instance "none" stands for the holder of what nobody holds.
declare -A FLEET=([none.power]=terminated)
# This instance's own ASG.
ASG=
# The same, for as long as this instance is a spare in its warm pool.
SPARE_OF=

# load LIST PATH ID-PATH FIELD=PATH...: puts those fields of the last reply's elements in FLEET, and their ids under
# LIST. A path that starts with @ is the key of a tag.
load() {
  local list=$1 first_field=${4%%=*}
  shift
  local id field text

  ask_client records "$@" || return 1
  FLEET[$list]=
  while read -r id field text && [[ $id ]]; do
    FLEET[$id.$field]=$text
    if [[ $field == "$first_field" ]]; then
      FLEET[$list]+=" $id"
    fi
  done <<<"$REPLY"
}

# describe_asgs LIST KEY=VALUE...: loads the ASGs that the fields select, and their instances.
describe_asgs() {
  local list=$1
  shift
  local asg id mixed=MixedInstancesPolicy/LaunchTemplate/LaunchTemplateSpecification

  call_aws autoscaling DescribeAutoScalingGroups MaxRecords=100 "$@" &&
    load members Instances/member InstanceId lifecycle=LifecycleState health=HealthStatus &&
    load "$list" AutoScalingGroups/member AutoScalingGroupName \
      desired=DesiredCapacity maximum=MaxSize created=CreatedTime members=Instances/member/InstanceId \
      template=LaunchTemplate/LaunchTemplateId version=LaunchTemplate/Version \
      "mixed_template=$mixed/LaunchTemplateId" "mixed_version=$mixed/Version" pool=WarmPoolConfiguration/PoolState \
      "deployment=@${PROTOCOL[tag.deployment]}" "group=@${PROTOCOL[tag.group]}" "standby=@${PROTOCOL[tag.standby]}" \
      "server=@${PROTOCOL[tag.server]}" "revision=@${PROTOCOL[tag.revision]}" \
      "rollback=@${PROTOCOL[tag.rollback]}" "budget=@${PROTOCOL[tag.maxUnavailable]}" \
      "take_over_from=@${PROTOCOL[tag.takeOverFrom]}" "proven=@${PROTOCOL[tag.proven]}" \
      "claim=@${PROTOCOL[tag.claim]}" "lock=@${PROTOCOL[tag.lock]}" "revived=@${PROTOCOL[tag.revived]}" \
      "report=@${PROTOCOL[tag.health]}" "spare_report=@${PROTOCOL[tag.spare]}" "alive=@${PROTOCOL[tag.alive]}" \
      "ignore_ready=@${PROTOCOL[tag.ignoreReady]}" "maintenance=@${PROTOCOL[tag.maintenance]}" \
      "request=@${PROTOCOL[tag.request]}" "build=@${PROTOCOL[tag.build]}" || return 1
  for asg in ${FLEET[$list]}; do
    FLEET[$asg.born]=${FLEET[$asg.revived]:-${FLEET[$asg.created]}}
    FLEET[$asg.template]+=${FLEET[$asg.mixed_template]}
    FLEET[$asg.version]+=${FLEET[$asg.mixed_version]}
    for id in ${FLEET[$asg.members]}; do
      FLEET+=([$id.asg]=$asg [$id.server]=${FLEET[$asg.server]})
    done
  done
}

# Reads every ASG that has the deployment's id, or that takeOverFrom names. No other is ever seen, let alone changed.
# Returns 2 if this instance's own is not among them.
read_tagged_asgs() {
  local asg

  describe_asgs asgs "Filters.member.1.Name=tag:${PROTOCOL[tag.deployment]}" "Filters.member.1.Values.member.1=$DEPLOYMENT" ||
    return 1
  # A spare is in no ASG's list, and has looked its own up.
  if [[ "${FLEET[members]} " != *" $INSTANCE "* && "${FLEET[asgs]} " != *" ${SPARE_OF:-none} "* ]]; then
    blocked "$INSTANCE" "no Auto Scaling group of $GROUP has it" 'apply again'
    return 2
  fi
  ASG=${FLEET[$INSTANCE.asg]}
  for asg in ${FLEET[$ASG.take_over_from]}; do
    read_foreign_asg "$asg" || return 1
  done
  FLEET[generations]=
  for asg in ${FLEET[asgs]}; do
    if [[ ${FLEET[$asg.server]} == "$SERVER" ]]; then
      FLEET[generations]+=" $asg"
    fi
  done
}

# An ASG that takeOverFrom names counts as this server's oldest generation, for as long as it exists.
read_foreign_asg() {
  local name=$1
  local asg id

  describe_asgs foreign "AutoScalingGroupNames.member.1=$name" || return 1
  for asg in ${FLEET[foreign]}; do
    FLEET+=([$asg.server]=$SERVER [$asg.proven]=foreign [$asg.born]=0)
    FLEET[asgs]+=" $asg"
    for id in ${FLEET[$asg.members]}; do
      FLEET[$id.server]=$SERVER
    done
  done
}

# A leaving instance never serves again, and its own agent takes nothing back: it is fenced.
is_leaving() {
  local id=$1
  local asg=${FLEET[$id.asg]-}

  [[ ${FLEET[$id.power]-} =~ shutting-down|terminated || ${FLEET[$id.lifecycle]-} == Terminat* ||
    ${FLEET[$id.health]-} == Unhealthy || ${FLEET[$asg.desired]-} == 0 ]]
}

# An ASG is on trial from its creation until one of its instances has entered service. A missing tag does not say that.
is_on_trial() {
  local asg=$1
  [[ ${FLEET[$asg.proven]} == false ]]
}

# Every apply makes a later version of the launch template, also one that goes back to the old values and so to an
# old ASG. Of the same version, the older ASG is the one born first, and names break a tie.
# An ASG that AWS has not shown is not older.
is_older_asg() {
  local asg=$1 other=$2
  local versions="${FLEET[$asg.version]-} ${FLEET[$other.version]}"

  if [[ ${FLEET[$asg.template]-} == "${FLEET[$other.template]}" && $versions =~ ^([0-9]+)\ ([0-9]+)$ ]] &&
    ((BASH_REMATCH[1] != BASH_REMATCH[2])); then
    ((BASH_REMATCH[1] < BASH_REMATCH[2]))
  else
    [[ ${FLEET[$asg.born]-} && ${FLEET[$asg.born]}$asg < ${FLEET[$other.born]}$other ]]
  fi
}
