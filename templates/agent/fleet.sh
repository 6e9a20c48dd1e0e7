# shellcheck shell=bash
# What AWS says of the group's Auto Scaling groups ("ASGs"). Nothing here changes anything.

# What AWS last said, as ID.FIELD for each ASG, instance, ENI and volume. Each call of load names its fields.
# Lists of ids stand under plain keys, such as "asgs" and "enis"; "generations" has this server's ASGs.
# The instance "none" stands for the holder of what nobody holds.
declare -A FLEET=([none.power]=terminated)
# This instance's own ASG.
ASG=

autoscaling() {
  query autoscaling 2011-01-01 "$@"
}

# print_fields ELEMENT ID-PATH FIELD=PATH...: prints "id field text" for each field of each such element of the XML on
# standard input. A path that starts with @ is the key of a tag. The texts of a repeated path are joined by spaces.
# The launch template of a mixed instances policy reads as a plain one.
print_fields() {
  local element=$1 id_path=$2
  shift 2

  # Each record is one XML tag: its name, and the text that follows it.
  awk -v RS='<' -F '>' -v element="/$element" -v id_path="/$id_path" -v fields="$*" '
    function open_tag(name, text) {
      path = path "/" name
      if (!root && path ~ element "$") root = path
      if (!root) return
      if (name ~ /^[Kk]ey$/) key = text
      if (name ~ /^[Vv]alue$/) value = text
      relative = substr(path, length(root) + 1)
      sub("Mixed.*Specification", "LaunchTemplate", relative)
      texts[relative] = texts[relative] " " text
    }
    function close_tag(name) {
      if (key && name ~ /item|member/) {
        texts["/@" key] = value
        key = value = ""
      }
      if (path == root) {
        count = split(fields, words, "[ =]")
        for (i = 1; i < count; i += 2) print texts[id_path], words[i], texts["/" words[i + 1]]
        split("", texts)
        root = ""
      }
      sub("/[^/]*$", "", path)
    }
    { gsub(/\n/, " ") }
    $1 ~ /^\// { close_tag($1) }
    $1 !~ /^\/|[\/?]$/ { open_tag($1, $2) }'
}

# load LIST ELEMENT ID-PATH FIELD=PATH...: puts those fields of REPLY in FLEET, and the elements' ids under LIST.
load() {
  local list=$1 first_field=${4%=*}
  shift
  local id field text

  FLEET[$list]=
  while read -r id field text; do
    FLEET[$id.$field]=$text
    if [[ $field == "$first_field" ]]; then
      FLEET[$list]+=" $id"
    fi
  done < <(print_fields "$@" <<<"$REPLY")
}

# The ASGs that takeOverFrom names are known from this instance's own, and so are read from the second time on.
read_asgs() {
  local foreign=${FLEET[$ASG.take_over_from]-}
  local asg id pages=

  for asg in $foreign; do
    autoscaling DescribeAutoScalingGroups "AutoScalingGroupNames.member.1=$asg" || return 1
    pages+=$REPLY
  done
  autoscaling DescribeAutoScalingGroups \
    "Filters.member.1.Name=tag:${PROTOCOL[tag.group]}" "Filters.member.1.Values.member.1=$GROUP" || return 1
  REPLY+=$pages
  load members Instances/member InstanceId lifecycle=LifecycleState health=HealthStatus
  load asgs AutoScalingGroups/member AutoScalingGroupName \
    desired=DesiredCapacity maximum=MaxSize created=CreatedTime members=Instances/member/InstanceId \
    template=LaunchTemplate/LaunchTemplateId "deployment=@${PROTOCOL[tag.deployment]}" \
    "server=@${PROTOCOL[tag.server]}" "revision=@${PROTOCOL[tag.revision]}" "rollback=@${PROTOCOL[tag.rollback]}" \
    "budget=@${PROTOCOL[tag.maxUnavailable]}" "take_over_from=@${PROTOCOL[tag.takeOverFrom]}" \
    "proven=@${PROTOCOL[tag.proven]}" "claim=@${PROTOCOL[tag.claim]}" "lock=@${PROTOCOL[tag.lock]}" \
    "revived=@${PROTOCOL[tag.revived]}" "report=@${PROTOCOL[tag.health]}" "ignore_ready=@${PROTOCOL[tag.ignoreReady]}" \
    "maintenance=@${PROTOCOL[tag.maintenance]}"

  for asg in ${FLEET[asgs]}; do
    for id in ${FLEET[$asg.members]}; do
      FLEET[$id.asg]=$asg
    done
  done
  if [[ "${FLEET[members]} ${SPARE-} " != *" $INSTANCE "* ]]; then
    blocked "$INSTANCE" "no Auto Scaling group of $GROUP has it" 'apply again'
    return 1
  fi
  ASG=${FLEET[$INSTANCE.asg]}
  sort_asgs "$foreign"
}

# Another deployment may have the same names. An ASG is this one's if it shares a launch template with one that has
# its id. Only those are "born", and only what is born is ever changed. An ASG of Berth 0.1.0 has no id, so one that
# may be a peer's stays in the list, where it can hold a takeover back.
sort_asgs() {
  local foreign=$1
  local deployment=${FLEET[$ASG.deployment]:-none} templates=${FLEET[$ASG.template]}
  local asg id kept=

  for asg in ${FLEET[asgs]}; do
    if [[ ${FLEET[$asg.deployment]} == "$deployment" ]]; then
      templates+=" ${FLEET[$asg.template]}"
    fi
  done
  FLEET[generations]=
  for asg in ${FLEET[asgs]}; do
    # One that takeOverFrom names counts as this server's oldest generation.
    if [[ " $foreign " == *" $asg "* ]]; then
      FLEET+=([$asg.server]=$SERVER [$asg.proven]=foreign [$asg.born]=0)
    elif [[ " $templates " == *" ${FLEET[$asg.template]:-none} "* ]]; then
      FLEET[$asg.born]=${FLEET[$asg.revived]:-${FLEET[$asg.created]}}
    elif [[ ${FLEET[$asg.deployment]} ]]; then
      continue
    fi
    kept+=" $asg"
    if [[ ${FLEET[$asg.server]} == "$SERVER" && ${FLEET[$asg.born]-} ]]; then
      FLEET[generations]+=" $asg"
    fi
    for id in ${FLEET[$asg.members]}; do
      FLEET[$id.server]=${FLEET[$asg.server]}
    done
  done
  FLEET[asgs]=$kept
}

# A leaving instance never serves again, and its own agent takes nothing back: it is fenced.
is_leaving() {
  local id=$1
  local asg=${FLEET[$id.asg]-}
  [[ ${FLEET[$id.power]-} =~ shutting-down|terminated || ${FLEET[$id.lifecycle]-} == Terminat* ||
    ${FLEET[$id.health]-} == Unhealthy || ${FLEET[$asg.desired]-} == 0 ]]
}

# Names break a tie. An ASG that AWS has not shown is not older.
is_older_asg() {
  local asg=$1 other=$2
  [[ ${FLEET[$asg.born]-} && ${FLEET[$asg.born]}$asg < ${FLEET[$other.born]}$other ]]
}
