# shellcheck shell=bash
# shellcheck disable=SC2153 # The settings are assigned outside this file.
# User data holds this loader, less its comments, since it has no room for attach-eni.sh and the scripts.
# The loader fetches those from SSM documents, checks their hash, and makes way for them.
# Start reading at main, the last function.
#
# It follows the settings that attach-eni.sh describes, and two of its own:
#   BUNDLE_SHA256      of what it fetches
#   BUNDLE_DOCUMENTS   the names of the documents, in order

# Logging, failing and waiting.

# What survives a reboot, and what does not.
STATE_DIR=/var/lib/berth
RUN_DIR=/run/berth

# The step under way, which a failure names.
STEP=install
# Why the current wait makes no progress, as the arguments of fail.
OBSTACLE=()
# The line that says why the agent gave up.
FAILURE=
# When something last happened, by the clock of SECONDS.
declare -A LAST=([obstacle]=0)

# Standard error passes the mask, and systemd copies it to the journal and to the EC2 console.
log() {
  local message=$1
  TZ=UTC printf '%(%FT%TZ)T %s %s\n' -1 "berth:" "${message//$'\n'/ }" >&2
}

# is_due EVENT SECONDS: succeeds the first time, and then at most once in so many seconds.
is_due() {
  local event=$1 seconds=$2
  if [[ ${LAST[$event]-} ]] && ((SECONDS - ${LAST[$event]} < seconds)); then
    return 1
  fi
  LAST[$event]=$SECONDS
}

# announce STATE [NOTE]: a line of the console that `berth status` and `berth roll` read.
announce() {
  log "state=$*"
}

step() {
  STEP=$1
  log "step $STEP"
}

fail() {
  local resource=$1 cause=$2 fix=$3 function=${4-${FUNCNAME[1]}}
  FAILURE="FAILED at step $STEP: $resource: $cause. Fix: $fix. Function: $function."
  log "$FAILURE"
  exit 1
}

# bash handles a signal during "wait", but not during a command.
nap() {
  local seconds=$1
  sleep "$seconds" &
  wait $! || true
}

# wait_for SECONDS COMMAND...: repeats the command until it succeeds, and returns 1 if time runs out.
# Most waits end within moments, so the pause starts at 20 ms and grows to half a second.
wait_for() {
  local deadline=$((SECONDS + $1)) milliseconds=20 seconds
  shift

  until "$@"; do
    if ((SECONDS > deadline)); then
      return 1
    fi
    printf -v seconds 0.%03d "$milliseconds"
    nap "$seconds"
    if ((milliseconds < 500)); then
      milliseconds=$((milliseconds + 10))
    fi
  done
}

# await SECONDS COMMAND...: as wait_for, but when time runs out the agent fails with the command's last obstacle.
await() {
  local function=$2
  OBSTACLE=(AWS 'it does not answer' 'apply again' "$function")
  wait_for "$@" || fail "${OBSTACLE[@]}"
}

# Notes why there is no progress, and the functions between here and the wait.
obstacle() {
  local resource=$1 cause=$2 fix=$3
  local callers=${FUNCNAME[*]:1}

  callers=${callers#blocked }
  callers=${callers%% wait_for *}
  OBSTACLE=("$resource" "$cause" "$fix" "${callers// /, from }")
}

# The time between two rounds of the watchdog.
pause() {
  nap "${BERTH_WATCHDOG_SECONDS:-5}"
}

# Leaves a failure as the console's last word for long enough to be read, and gives its cause time to pass.
linger() {
  for _ in {1..5}; do
    pause
  done
}

# Instance metadata. Like the calls to AWS, it answers in REPLY: a subshell would lose the token.

# Tokens, keys and the region. They stay in memory, and never touch a command line.
declare -A SESSION=([token_expires]=0 [keys_expire]=0)

ask_metadata() {
  local path=$1 endpoint=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}
  shift
  curl --silent --fail --max-time 2 --noproxy '*' "$@" "${endpoint%/}/latest/$path"
}

# metadata PATH [CURL OPTION...]: reads a path under meta-data/, and fails if it is not there (yet).
# With braces in the path, curl reads several keys over one connection.
metadata() {
  local path=$1
  shift

  if ((SECONDS >= SESSION[token_expires])); then
    SESSION[token]=$(ask_metadata api/token --request PUT --header 'X-aws-ec2-metadata-token-ttl-seconds: 900') || return 1
    SESSION[token_expires]=$((SECONDS + 600))
  fi
  REPLY=$(ask_metadata "meta-data/$path" "$@" --header @- <<<"X-aws-ec2-metadata-token: ${SESSION[token]}")
}

# The AWS API, through curl: a signed call takes 20 ms, where the AWS CLI takes 800 and is missing from most images.

# This instance's id.
INSTANCE=
# "Code: message", if AWS refused the last call.
API_ERROR=
# The seconds to pause after each try of a call.
BACKOFFS=(0 0 1 1)

# Adds a random fraction of a second, so that servers do not ask in step.
nap_at_least() {
  local seconds=$1 fraction=$RANDOM
  nap "$seconds.$fraction"
}

# blocked RESOURCE CAUSE FIX: an obstacle at AWS. A new one is logged, and one that lasts slows the calls down.
blocked() {
  local resource=$1 cause=$2

  if [[ $resource != "${OBSTACLE[0]-}" || $cause != "${OBSTACLE[1]-}" ]]; then
    log "waiting for $resource: $cause"
    obstacle "$@"
    LAST[obstacle]=$SECONDS
  elif ((SECONDS - LAST[obstacle] >= 30)); then
    nap 2
  fi
}

# Learns who and where this instance is. The domain tells the partitions apart.
identify() {
  local id region domain

  if metadata '{instance-id,placement/region,services/domain}' --write-out ' '; then
    read -r id region domain <<<"$REPLY"
  fi
  if [[ ! ${domain-} ]]; then
    blocked metadata 'it does not answer' 'let root reach it'
    return 1
  fi
  INSTANCE=$id
  SESSION[region]=$region
  SESSION[domain]=$domain
  log "this is $INSTANCE in $region"
}

# Keeps the role's keys as a configuration for curl. Metadata has new ones five minutes before the old ones end.
refresh_keys() {
  local value='" *: *"([^"]+)'

  if ((SECONDS < SESSION[keys_expire])); then
    return 0
  fi
  if metadata iam/security-credentials/ && metadata "iam/security-credentials/$REPLY" &&
    [[ $REPLY =~ AccessKeyId$value.*SecretAccessKey$value.*Token$value ]]; then
    printf -v 'SESSION[keys]' 'user="%s:%s"\nheader="x-amz-security-token:%s"' "${BASH_REMATCH[@]:1}"
    SESSION[keys_expire]=$((SECONDS + 240))
  else
    blocked metadata 'it has no credentials' 'check the instance profile'
    return 1
  fi
}

# post URL CURL OPTION...: prints the answer and its status. Secret options come on standard input.
post() {
  curl --disable --silent --show-error --config - --max-time 15 --connect-timeout 3 --write-out '\n%{http_code}' "$@"
}

# let_curl_sign SERVICE URL CURL OPTION...: a body posted to / is what every curl since 7.75 can sign.
let_curl_sign() {
  local service=$1
  shift
  # Not a here-string, which bash before 5.1 writes to a file.
  echo "${SESSION[keys]}" | post "$@" --aws-sigv4 "aws:amz:${SESSION[region]}:$service"
}

# call_aws SERVICE ACTION CURL OPTION...: posts a signed request, and tries again after passing trouble.
call_aws() {
  local service=$1 action=$2
  shift 2
  # The AWS SDKs' names for the variables that override an endpoint.
  local -A names=([autoscaling]=AUTO_SCALING [elasticloadbalancing]=ELASTIC_LOAD_BALANCING_V2 [monitoring]=CLOUDWATCH)
  local override=AWS_ENDPOINT_URL_${names[$service]-${service^^}}
  local url=${!override:-${AWS_ENDPOINT_URL:-https://$service.${SESSION[region]}.${SESSION[domain]}}}
  local backoff status

  API_ERROR=
  for backoff in "${BACKOFFS[@]}"; do
    refresh_keys || return 1
    if REPLY=$(post_signed "$service" "${url%/}/" "$@" 2>&1); then
      status=${REPLY: -3}
    else
      status=lost
      # A reply that broke off may hold a secret.
      REPLY=$(echo "$REPLY" | grep -ao 'curl: (.*' || true)
    fi
    if [[ $status == 200 ]]; then
      return 0
    fi
    note_refusal "$action" "$url"
    if [[ $status == 4* && ! $API_ERROR =~ Throttl|Expired ]]; then
      return 1
    fi
    SESSION[keys_expire]=0
    nap_at_least "$backoff"
  done
  return 1
}

# briefly COMMAND...: tries each call once, for the watchdog, which must not wait for AWS and comes round again anyway.
briefly() {
  local BACKOFFS=(0)
  "$@"
}

# Finds the error in a reply, which is XML or JSON.
# Only a message's first line is kept: the one about a bad signature goes on to quote the session token.
note_refusal() {
  local action=$1 url=$2
  local code='(<Code>|"__type": ?")([^<"]*)' message=$'(<Message>|"[Mm]essage": ?")([^<"\\\n]{0,200})'

  if [[ $REPLY =~ $code ]]; then
    API_ERROR=${BASH_REMATCH[2]}
    if [[ $REPLY =~ $message ]]; then
      API_ERROR+=": ${BASH_REMATCH[2]}"
    fi
    blocked "$action" "$API_ERROR" 'read docs/troubleshooting.md'
  else
    blocked "$url" "${REPLY%%$'\n'*}" 'give this instance a route to AWS'
  fi
}

# Signature Version 4. AWS wants the session token signed, which curl does only since 7.86. Ubuntu 22.04 and RHEL 9
# have an older one, and get the signature from here. No key touches a command line.

# This option came in 7.87. "curl --version" would look up the host's name, and wait for DNS.
CURL=$(curl --url-query x --help &>/dev/null || echo old)

sha256() {
  sha256sum | head -c 64
}

# print_bytes HEX COUNT MASK: so many bytes, filled up with zeros, each XORed with the mask.
print_bytes() {
  local index byte

  for ((index = 0; index < $2; index++)); do
    printf -v byte '\\x%x' $((0x0${1:index * 2:2} ^ $3))
    printf %b "$byte"
  done
}

# hmac HEX-KEY TEXT
hmac() {
  local inner
  inner=$({ print_bytes "$1" 64 0x36 && printf %s "$2"; } | sha256)
  { print_bytes "$1" 64 0x5c && print_bytes "$inner" 32 0; } | sha256
}

# print_authorization SERVICE BODY HEADER...: prints the headers with those that sign them. Each is "name:value".
print_authorization() {
  local service=$1 body=$2
  shift 2
  local keys time scope headers names key part

  mapfile -td '"' keys <<<"${SESSION[keys]}"
  TZ=UTC printf -v time '%(%Y%m%dT%H%M%SZ)T' -1
  scope=${time::8}/${SESSION[region]}/$service/aws4_request
  mapfile -t headers < <(printf '%s\n' "$@" "x-amz-date:$time" "${keys[3]}" | sort)
  names=${headers[*]%%:*}
  names=${names// /;}
  key=$(printf %s "AWS4${keys[1]#*:}" | od -vAn -tx1 | tr -d ' \n')
  part=$({ printf '%s\n' POST / '' "${headers[@]}" '' "$names" && printf %s "$body" | sha256; } | sha256)
  for part in ${scope//\// } "$(printf '%s\n' AWS4-HMAC-SHA256 "$time" "$scope" "$part")"; do
    key=$(hmac "$key" "$part")
  done
  printf 'header="%s"\n' "${headers[@]}" \
    "authorization:AWS4-HMAC-SHA256 Credential=${keys[1]%:*}/$scope, SignedHeaders=$names, Signature=$key"
}

# As let_curl_sign. The signature covers the body, so that is put together here.
post_signed() {
  local service=$1 url=$2
  local host=${url#*//}
  local body='' headers=() value character code

  if [[ $CURL != old ]]; then
    let_curl_sign "$@"
    return $?
  fi
  while shift 2 && (($#)); do
    case $1 in
      --header) headers+=("$2") ;;
      --data) body=$2 ;;
      --data-urlencode)
        value=${2#*=}
        for character in % + '&' = / : ' '; do
          printf -v code %%%X "'$character"
          value=${value//"$character"/$code}
        done
        body+=${body:+&}${2%%=*}=$value
        headers=(content-type:application/x-www-form-urlencoded)
        ;;
    esac
  done
  print_authorization "$service" "$body" "host:${host%/}" "${headers[@]}" | post "$url" --data "$body"
}

# The protocol of forms and XML, which every service here but SSM speaks.

# query SERVICE VERSION ACTION [KEY=VALUE...]: puts every page of the answer in REPLY.
query() {
  local service=$1 version=$2 action=$3
  shift 3
  local field form=() next=() pages=

  for field in "Version=$version" "Action=$action" "$@"; do
    form+=(--data-urlencode "$field")
  done
  while call_aws "$service" "$action" "${form[@]}" "${next[@]}"; do
    pages+=$REPLY
    if [[ ! $REPLY =~ \<[Nn]extToken\>([^<]+) ]]; then
      REPLY=$pages
      return 0
    fi
    next=(--data-urlencode "NextToken=${BASH_REMATCH[1]}")
  done
  return 1
}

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
    "Filters.member.1.Name=tag:berth:group" "Filters.member.1.Values.member.1=$GROUP" || return 1
  REPLY+=$pages
  load members Instances/member InstanceId lifecycle=LifecycleState health=HealthStatus
  load asgs AutoScalingGroups/member AutoScalingGroupName \
    desired=DesiredCapacity maximum=MaxSize created=CreatedTime members=Instances/member/InstanceId \
    template=LaunchTemplate/LaunchTemplateId "deployment=@berth:deployment" \
    "server=@berth:server" "revision=@berth:revision" "rollback=@berth:rollback" \
    "budget=@berth:max-unavailable" "take_over_from=@berth:take-over-from" \
    "proven=@berth:state:proven" "claim=@berth:state:claim" "lock=@berth:state:lock" \
    "revived=@berth:state:revived" "report=@berth:state:health" "ignore_ready=@berth:state:ignore-ready" \
    "maintenance=@berth:state:maintenance"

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

# Scaling this server's ASGs, and ending their lifecycle hooks.

scale() {
  local asg=$1 capacity=$2
  local call=(SetDesiredCapacity)

  if [[ ${FLEET[$asg.proven]} == foreign ]]; then
    call=(UpdateAutoScalingGroup MinSize=0)
  fi
  autoscaling "${call[@]}" "AutoScalingGroupName=$asg" "DesiredCapacity=$capacity" || return 1
  FLEET[$asg.desired]=$capacity
  log "scaled $asg to $capacity"
}

# Starts a server's last proven ASG again, unless it has another that runs (this instance's aside).
restore() {
  local server=$1
  local asg last=

  for asg in ${FLEET[asgs]}; do
    if [[ ${FLEET[$asg.server]} != "$server" || $asg == "$ASG" || ! ${FLEET[$asg.born]-} ]]; then
      continue
    elif [[ ${FLEET[$asg.desired]} != 0 ]]; then
      return 0
    elif [[ ${FLEET[$asg.proven]} ]] && ! is_older_asg "$asg" "${last:-$asg}"; then
      last=$asg
    fi
  done
  if [[ $last ]]; then
    scale "$last" 1
  fi
}

# Ends whichever hook of Berth's holds the instance. Fails if none does (yet).
complete_hook() {
  local id=$1 result=$2
  local asg=${FLEET[$id.asg]-}
  local hook

  case ${FLEET[$id.lifecycle]-} in
    Pending:Wait) hook=berth-launch ;;
    Terminating:Wait) hook=berth-terminate ;;
    *) return 1 ;;
  esac
  if [[ ${FLEET[$asg.proven]} == foreign ]]; then
    return 1
  fi
  autoscaling CompleteLifecycleAction "AutoScalingGroupName=$asg" "InstanceId=$id" \
    "LifecycleHookName=$hook" "LifecycleActionResult=$result"
}

# An ASG that never proved itself resigns, or it would go on launching, and take over long after the apply failed.
resign() {
  { [[ ${FLEET[$ASG.rollback]} != true ]] || restore "$SERVER"; } && scale "$ASG" 0
}

abandon_launch() {
  if [[ ! ${FLEET[$ASG.proven]} ]] && ! is_leaving "$INSTANCE"; then
    resign || return 1
    # Terraform stops waiting for capacity only when the ASG is gone. One that `berth roll` revived is older, and stays.
    if [[ ! ${FLEET[$ASG.revived]} ]] && autoscaling DeleteAutoScalingGroup "AutoScalingGroupName=$ASG" ForceDelete=true; then
      return 0
    fi
  fi
  complete_hook "$INSTANCE" ABANDON
}

is_terminating() {
  metadata autoscaling/target-lifecycle-state && [[ $REPLY == Terminated ]]
}

end_termination() {
  is_terminating && read_asgs && complete_hook "$INSTANCE" CONTINUE
}

# The unit tells systemd not to start the agent again after this status.
exit_for_good() {
  wait_for 300 end_termination
  exit 78
}


give_up() {
  read_asgs && abandon_launch
}

# If AWS cannot be told, systemd starts the loader again.
on_failure() {
  if [[ $INSTANCE ]] && wait_for 60 give_up; then
    exit_for_good
  fi
}

# Fetches the bundle, which is the user's scripts and attach-eni.sh, and puts it in this script's place.

get_document() {
  local name=$1 version=$2
  call_aws ssm GetDocument \
    --header content-type:application/x-amz-json-1.1 --header x-amz-target:AmazonSSM.GetDocument \
    --data "{\"Name\": \"$name\", \"DocumentVersion\": \"$version\"}"
}

# Writes a document's part of the bundle to a file, from the newest or the oldest version that is labelled with the
# bundle's hash. Each change of the bundle adds a version, so an older generation finds its own further back.
fetch_part() {
  local name=$1 which=$2 file=$3
  local part="$BUNDLE_SHA256 ([A-Za-z0-9+/=]*)" number='"DocumentVersion": ?"([0-9]+)"'
  local version

  get_document "$name" "\$LATEST" && [[ $REPLY =~ $number ]] || return 1
  version=${BASH_REMATCH[1]}
  rm -f "$file"
  while true; do
    if [[ $REPLY =~ $part ]]; then
      echo "${BASH_REMATCH[1]}" >"$file"
    fi
    version=$((version - 1))
    if [[ $version == 0 || (-e $file && $which == newest) ]]; then
      break
    fi
    # Someone may have deleted a version.
    get_document "$name" "$version" || [[ $API_ERROR == InvalidDocument* ]] || return 1
  done
  if [[ ! -e $file ]]; then
    blocked "$name" "none of its versions holds the bundle $BUNDLE_SHA256" 'apply again'
    return 1
  fi
}

# Returns 1 if the parts do not add up to the bundle's hash.
fetch_bundle() {
  local which=$1 file=$2 deadline=$3
  local name parts=()

  for name in "${BUNDLE_DOCUMENTS[@]}"; do
    await $((deadline - SECONDS)) fetch_part "$name" "$which" "$file.$name"
    parts+=("$file.$name")
  done
  cat "${parts[@]}" | base64 --decode | gunzip >"$file"
  rm "${parts[@]}"
  [[ $(sha256sum <"$file") == "$BUNDLE_SHA256  -" ]]
}

# The result is what user data would hold if it had room: the settings that head this script, and the bundle.
run() {
  local bundle=$RUN_DIR/bundle draft=$0.new deadline=$((SECONDS + LAUNCH_TIMEOUT / 2))

  step fetch
  await $((deadline - SECONDS)) identify
  if ! fetch_bundle newest "$bundle" "$deadline"; then
    log 'someone has changed the documents; looking for the versions that Terraform wrote'
    fetch_bundle oldest "$bundle" "$deadline" ||
      fail "${BUNDLE_DOCUMENTS[*]}" "their content does not have the SHA-256 $BUNDLE_SHA256" \
        'find out who changed them, and apply with -replace of terraform_data.bundle'
  fi
  sed '/^BUNDLE_SHA256=/Q' "$0" | cat - "$bundle" >"$draft"
  chmod 700 "$draft"
  sync "$draft"
  mv "$draft" "$0"
  rm "$bundle"
  exec "$0" run
}

# Nothing has been started yet, and no secret read.
shut_down() { :; }
testify() { :; }
mask_output() { :; }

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
