# shellcheck shell=bash
# shellcheck disable=SC2153 # The settings are assigned outside this file.
# User data holds this loader, less its comments and indentation, in place of attach-eni.sh and the scripts. It fetches
# those from SSM documents, checks their hash, and makes way for them. It is the same in every module of a release.
# Start reading at main, the last function.
#
# It follows the settings that attach-eni.sh describes, and two of its own:
#   BUNDLE_SHA256      of what it fetches
#   BUNDLE_DOCUMENTS   the names of the documents, in order

VERSION=3

# Saying what the agent does, and why it gives up.

# The first survives a reboot, and the second does not.
STATE_DIR=/var/lib/berth
RUN_DIR=/run/berth

# The step under way, which a failure names.
STEP=install
# The line that says why the agent gave up.
FAILURE=

# Standard error passes the mask, and systemd copies it to the journal and to the EC2 console.
log() {
  local message=$1
  TZ=UTC printf '%(%FT%TZ)T %s %s\n' "$EPOCHSECONDS" "berth:" "${message//$'\n'/ }" >&2
}

# Keeps the latest word on a subject, with its time, for `attach-eni status`.
note() {
  local subject=$1 text=$2
  { echo "$EPOCHSECONDS $text" >"$RUN_DIR/$subject.note"; } 2>/dev/null || true
}

# announce STATE [REMARK]: writes a line of the console that the commands and other agents read.
announce() {
  local state=$1

  note state "$state"
  log "state=$*"
}

step() {
  STEP=$1
  note step "$STEP"
  note waiting ''
  log "step $STEP"
}

fail() {
  local resource=$1 cause=$2 fix=$3 function=${4-${FUNCNAME[1]}}

  FAILURE="FAILED at step $STEP: $resource: $cause. Fix: $fix. Function: $function."
  note failure "$FAILURE"
  log "$FAILURE"
  exit 1
}

# Pausing, and repeating a command until it succeeds.

# Why the current wait makes no progress, as the arguments of fail.
OBSTACLE=()
# When something last happened, by the clock of SECONDS.
declare -A LAST=([obstacle]=0)
# The name of a function that every wait calls between its tries, if there is one.
MEANWHILE=

# is_due EVENT SECONDS: succeeds the first time, and then at most once in so many seconds.
is_due() {
  local event=$1 seconds=$2

  if [[ ${LAST[$event]-} ]] && ((SECONDS - ${LAST[$event]} < seconds)); then
    return 1
  fi
  LAST[$event]=$SECONDS
}

# Sleeps in the background, since bash handles a signal during "wait" but not during a command.
nap() {
  local seconds=$1
  sleep "$seconds" &
  wait $! || true
}

# Sleeps for the time between two rounds of the watchdog.
pause() {
  nap "${BERTH_WATCHDOG_SECONDS:-5}"
}

# Leaves a failure as the console's last word for long enough to be read, and gives its cause time to pass.
pause_after_failure() {
  for _ in {1..5}; do
    pause
  done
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
    $MEANWHILE
    printf -v seconds 0.%03d "$milliseconds"
    nap "$seconds"
    if ((milliseconds < 500)); then
      milliseconds=$((milliseconds + 10))
    fi
  done
}

# await SECONDS COMMAND...: is like wait_for, but when time runs out the agent fails with the command's last obstacle.
await() {
  local function=$2

  OBSTACLE=(AWS 'it does not answer' 'apply again' "$function")
  wait_for "$@" || fail "${OBSTACLE[@]}"
}

# Records why there is no progress, with the functions between here and the wait.
obstacle() {
  local resource=$1 cause=$2 fix=$3
  local callers=${FUNCNAME[*]:1}

  callers=${callers#blocked }
  callers=${callers%% wait_for *}
  OBSTACLE=("$resource" "$cause" "$fix" "${callers// /, from }")
  note waiting "$resource: $cause"
}

# Reading instance metadata. The answer is in REPLY, since a subshell would lose the token.

# Tokens, keys and the region. They stay in memory, and never touch a command line.
declare -A SESSION=([token_expires]=0 [keys_expire]=0)

# Only for a subshell, which it replaces.
ask_metadata() {
  local path=$1 endpoint=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}
  shift
  exec curl -sf -m 2 --noproxy '*' "$@" "${endpoint%/}/latest/$path"
}

# metadata PATH [CURL OPTION...]: reads a path under meta-data/, and fails if it is not there (yet).
# With braces in the path, curl reads several keys over one connection.
metadata() {
  local path=$1
  shift

  if ((SECONDS >= SESSION[token_expires])); then
    SESSION[token]=$(ask_metadata api/token -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 900') || return 1
    SESSION[token_expires]=$((SECONDS + 600))
  fi
  REPLY=$(ask_metadata "meta-data/$path" "$@" -H @- <<<"X-aws-ec2-metadata-token: ${SESSION[token]}")
}

# Making this script a service.

# The other verbs are for systemd.
print_usage() {
  echo 'Usage: attach-eni status. To stop or start the agent, use systemctl.' >&2
  exit 2
}

# cloud-init runs user data once, so the script makes itself a service that runs at every boot.
install_units() {
  if [[ $0 -ef /usr/local/sbin/attach-eni ]]; then
    print_usage
  fi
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
TimeoutStopSec=infinity
StandardOutput=journal+console
UNIT
  systemctl enable attach-eni
  systemctl restart --no-block attach-eni
}

# What comes before any work.

set_shell_options() {
  set -Eeuo pipefail
  shopt -s nullglob
  mkdir -p "$RUN_DIR"
  # This is where bash puts here-strings, which must not depend on room on the root disk.
  TMPDIR=$RUN_DIR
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
      printf %s "${BASE64_FILES[$name]}" | base64 -d >"$draft"
    fi
    chmod 700 "$draft"
    mv "$draft" "$STATE_DIR/$name"
  done
}

# Takes the endpoints and the proxy from the user's environment. The rest could collide with the agent's variables.
import_environment() {
  eval "$(
    # shellcheck source=/dev/null
    . "$STATE_DIR/environment"
    for name in ${!AWS_ENDPOINT_URL@} ${!AWS_EC2_METADATA@} ${!BERTH_@} {HTTP,HTTPS,NO}_PROXY {http,https,no}_proxy; do
      [[ ! -v $name ]] || echo "export $name=${!name@Q}"
    done
  )"
}

on_error() {
  local status=$1 line=$2

  if ((BASH_SUBSHELL == 0)); then
    fail attach-eni "the command \`$line\` exited with $status" 'read the output above' "${FUNCNAME[1]}"
  fi
}

# From here on, any exit but a stop by systemd is a failure, which on_exit deals with.
# Inside a trap, a bare "return" gives the status from before the trap. So every return here states its own.
start_up() {
  # This copy is for the shutdown, by when a volume at /usr/local may hide the original.
  cp "$0" /run/attach-eni.new
  mv /run/attach-eni.new /run/attach-eni
  unpack_files
  import_environment
  trap 'trap - EXIT; exit 0' TERM
  trap 'on_error $? "$BASH_COMMAND"' ERR
  trap on_exit EXIT
  note process $$
  announce starting
}

print_client_py() {
  cat <<'PYTHON'
# Signs, sends and parses calls to AWS, with nothing but the library of Python 3.9. It keeps running, since a call then
# takes 3 ms of processor time, and a start 60.
#
# A request is a line of words that each end in a null byte: a function of VERBS, and its arguments. The answer is two
# such words: "ok" and a text, "refused" or "transient" and AWS's error, or "lost" and why AWS did not answer.
import base64
import hashlib
import hmac
import http.client
import json
import os
import re
import signal
import socket
import ssl
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from xml.etree import ElementTree

# For each service, the SDKs' name for it, and its API version or, if it speaks JSON, the prefix of its actions.
SERVICES = {
	"autoscaling": ("AUTO_SCALING", "2011-01-01"),
	"ec2": ("EC2", "2016-11-15"),
	"elasticloadbalancing": ("ELASTIC_LOAD_BALANCING_V2", "2015-12-01"),
	"monitoring": ("CLOUDWATCH", "2010-08-01"),
	"secretsmanager": ("SECRETS_MANAGER", "secretsmanager."),
	"ssm": ("SSM", "AmazonSSM."),
}

# The pages of the last reply.
pages = []


class Failure(Exception):
	pass


# urllib has one timeout for connecting and for each read, which does not limit a call. So it gets a short one for
# connecting, and an alarm limits the whole.
def connect(address, *_, create_connection=socket.create_connection):
	connection = create_connection(address, 3)
	connection.settimeout(None)
	return connection


def time_out(*_):
	raise TimeoutError("timed out")


socket.create_connection = connect
signal.signal(signal.SIGALRM, time_out)
# It takes the proxy from the environment.
opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=ssl.create_default_context()))


def endpoint_of(service, region, domain):
	override = os.getenv("AWS_ENDPOINT_URL_" + SERVICES[service][0]) or os.getenv("AWS_ENDPOINT_URL")
	return (override or f"https://{service}.{region}.{domain}").rstrip("/") + "/"


# Returns the headers and the body. In JSON, KEY:=VALUE is a value that is no string.
def encode(service, action, fields):
	api = SERVICES[service][1]
	if not api.endswith("."):
		form = urllib.parse.urlencode({"Action": action, "Version": api, **fields})
		return {"content-type": "application/x-www-form-urlencoded"}, form
	document = {key.rstrip(":"): json.loads(value) if key.endswith(":") else value for key, value in fields.items()}
	return {"content-type": "application/x-amz-json-1.1", "x-amz-target": api + action}, json.dumps(document)


def sha256(text):
	return hashlib.sha256(text.encode()).hexdigest()


# Returns the headers with those of Signature Version 4.
def sign(keys, region, service, url, headers, body):
	_, host, path, _, _ = urllib.parse.urlsplit(url)
	now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
	scope = f"{now[:8]}/{region}/{service}/aws4_request"
	headers = {**headers, "host": host, "x-amz-date": now, "x-amz-security-token": keys["Token"]}
	names = sorted(headers)
	lines = [f"{name}:{headers[name]}" for name in names]
	request = "\n".join(["POST", path, "", *lines, "", ";".join(names), sha256(body)])
	key = ("AWS4" + keys["SecretAccessKey"]).encode()
	for text in [*scope.split("/"), "\n".join(["AWS4-HMAC-SHA256", now, scope, sha256(request)])]:
		key = hmac.digest(key, text.encode(), "sha256")
	proof = f"Credential={keys['AccessKeyId']}/{scope}, SignedHeaders={';'.join(names)}, Signature={key.hex()}"
	return {**headers, "authorization": "AWS4-HMAC-SHA256 " + proof}


# Returns the status and the body.
def post(url, headers, body):
	request = urllib.request.Request(url, body.encode())
	for name, value in headers.items():
		request.add_unredirected_header(name, value)
	signal.alarm(15)
	try:
		try:
			response = opener.open(request)
		except urllib.error.HTTPError as refusal:
			response = refusal
		with response:
			return response.code, response.read()
	except (OSError, http.client.HTTPException) as error:
		raise Failure("lost", f"{url}: {getattr(error, 'reason', error)}") from None
	finally:
		signal.alarm(0)


def element_of(name, value):
	element = ElementTree.Element(name)
	if isinstance(value, dict):
		element.extend(element_of(*member) for member in value.items() if member[1] is not None)
	else:
		element.text = str(value)
	return element


# Makes a tree without namespaces of XML or JSON, or returns None.
def parse(body):
	try:
		root = element_of("reply", json.loads(body)) if body.startswith(b"{") else ElementTree.fromstring(body)
	except (ValueError, ElementTree.ParseError):
		return None
	for element in root.iter():
		element.tag = element.tag.rpartition("}")[2]
	return root


def first_text(root, *paths):
	return next(filter(None, map(root.findtext, paths)), "")


def next_token_of(page):
	return first_text(page, "nextToken", "*/NextToken")


# Only a message's first line is kept: the one about a bad signature goes on to quote the session token.
def failure_of(url, status, page):
	code = page is not None and first_text(page, ".//Code", "__type")
	if not code:
		return Failure("lost", f"{url}: HTTP {status}, and no reply of AWS")
	message = first_text(page, ".//Message", "message").partition("\n")[0][:200]
	is_transient = status >= 500 or re.search("Throttl|Expired", code)
	return Failure("transient" if is_transient else "refused", f"{code}: {message}")


# Reads every page of the reply, and returns how many there were. A later attempt goes on from the page that failed.
def call(attempt, keys, region, domain, service, action, *arguments):
	url = endpoint_of(service, region, domain)
	fields = dict(argument.split("=", 1) for argument in arguments)
	if attempt == "1":
		pages.clear()
	while not pages or next_token_of(pages[-1]):
		if pages:
			fields["NextToken"] = next_token_of(pages[-1])
		headers, body = encode(service, action, fields)
		status, reply = post(url, sign(json.loads(keys), region, service, url, headers, body), body)
		page = parse(reply)
		if status != 200 or page is None:
			raise failure_of(url, status, page)
		pages.append(page)
	return str(len(pages))


# A path that starts with @ is the key of a tag. The texts of a repeated path are joined by spaces.
def text_in(element, path):
	key = path[1:]
	paths = [f'tagSet/item[key="{key}"]/value', f'Tags/member[Key="{key}"]/Value'] if path[0] == "@" else [path]
	return " ".join(found.text or "" for it in paths for found in element.iterfind(it))


# Returns the text at a path of the reply, at any depth.
def text(path):
	return text_in(pages[0], ".//" + path)


# Returns a line "id field text" for each FIELD=PATH of each element at a path of the reply.
def records(path, id_path, *fields):
	pairs = [field.split("=", 1) for field in fields]
	elements = [element for page in pages for element in page.iterfind(".//" + path)]
	rows = [(text_in(it, id_path), name, text_in(it, field)) for it in elements for name, field in pairs]
	return "\n".join(" ".join(row).replace("\n", " ") for row in rows)


# Returns the secret that the reply holds in base64, since bash cannot hold every byte.
def secret():
	value = first_text(pages[0], "Parameter/Value", "SecretString")
	return text("SecretBinary") or base64.b64encode(value.encode()).decode()


VERBS = {"call": call, "text": text, "records": records, "secret": secret}

for line in sys.stdin:
	verb, *words, _ = line.split("\0")
	try:
		answer = "ok", VERBS[verb](*words)
	except Failure as failure:
		answer = failure.args
	print(*answer, sep="\0", end="\0", flush=True)
PYTHON
}

# Talking to the Python program above. Keys and replies pass through pipes, and never a command line or a file.

# The pipes to the program, and the process that it answers. A subshell has to start one of its own.
declare -A CLIENT=([owner]='')
# The first word of its last answer.
OUTCOME=

start_client() {
  # A write to a program that has ended must fail, and not end the agent.
  trap : PIPE
  # An alarm cannot interrupt a DNS query, so that gets a short timeout of its own.
  coproc { RES_OPTIONS='timeout:2 attempts:1' exec python3 -I -X utf8 -c "$(print_client_py)" 2>/dev/null; }
  CLIENT=([owner]=$BASHPID [process]=$! [answers]=${COPROC[0]-} [requests]=${COPROC[1]-})
}

# ask_client VERB ARGUMENT...: puts the answer in OUTCOME and REPLY, and succeeds if that is "ok".
# A program that has ended, as when `prepare` has replaced its library, is started again for the next request.
ask_client() {
  if [[ ${CLIENT[owner]} != "$BASHPID" || ! ${COPROC_PID-} ]]; then
    start_client
  fi
  if ! {
    { printf '%s\0' "${@//$'\n'/ }" && echo; } >&"${CLIENT[requests]}" &&
      read -rd '' -u "${CLIENT[answers]}" OUTCOME && IFS= read -rd '' -u "${CLIENT[answers]}" REPLY
  } 2>/dev/null; then
    { kill "${CLIENT[process]}"; wait "${CLIENT[process]}"; } 2>/dev/null
    CLIENT[owner]='' OUTCOME=broken REPLY=''
  fi
  [[ $OUTCOME == ok ]]
}

# Calling AWS.

# This instance's id.
INSTANCE=
# "Code: message", if AWS refused the last call.
API_ERROR=

# Adds a random fraction of a second, so that servers do not ask in step.
nap_at_least() {
  local seconds=$1 fraction=$RANDOM
  nap "$seconds.$fraction"
}

# blocked RESOURCE CAUSE FIX: records an obstacle at AWS. A new one is logged, and one that lasts slows the calls down.
blocked() {
  local resource=$1 cause=$2

  if [[ $resource != "${OBSTACLE[0]-}" || $cause != "${OBSTACLE[1]-}" ]]; then
    log "waiting for $resource: $cause"
    obstacle "$@"
    LAST[obstacle]=$SECONDS
  elif ((SECONDS - LAST[obstacle] >= 30)) && is_patient; then
    nap 2
  fi
}

# A watch must not wait for AWS, and comes round again anyway. Nor must a reboot or a shutdown.
is_patient() {
  [[ $STEP != @(watch|change|standby|kept|secrets|stop) ]]
}

# Learns who and where this instance is, unless that is known. The domain tells the partitions apart.
identify() {
  local id region domain

  if [[ $INSTANCE ]]; then
    return 0
  elif metadata '{instance-id,placement/region,services/domain}' --write-out ' '; then
    read -r id region domain <<<"$REPLY"
  fi
  if [[ ! ${domain-} ]]; then
    blocked metadata 'it does not answer' 'let root reach it'
    return 1
  fi
  INSTANCE=$id
  SESSION+=([region]=$region [domain]=$domain)
  log "this is $INSTANCE in $region"
}

# Metadata has the role's new keys five minutes before the old ones end.
refresh_keys() {
  if ((SECONDS < SESSION[keys_expire])); then
    return 0
  elif metadata iam/security-credentials/ && metadata "iam/security-credentials/$REPLY" && [[ $REPLY == *Token* ]]; then
    SESSION+=([keys]=$REPLY [keys_expire]=$((SECONDS + 240)))
  else
    blocked metadata 'it has no credentials' 'check the instance profile'
    return 1
  fi
}

# call_aws SERVICE[@REGION] ACTION [KEY=VALUE...]: makes a call, and tries up to four times if the trouble may pass.
# REPLY has the number of pages, whose content ask_client can then select from.
call_aws() {
  local service=${1%@*} region=${1#*@} action=$2
  shift 2
  local attempt subject=$action

  # A refusal names the secret that it is about.
  if [[ $action == GetSecretValue || $* == *WithDecryption* ]]; then
    subject="secret ${1#*=}"
  fi
  API_ERROR=
  identify || return 1
  if [[ $region == "$service" ]]; then
    region=${SESSION[region]}
  fi
  for attempt in 1 2 3 4; do
    refresh_keys || return 1
    if ask_client call "$attempt" "${SESSION[keys]}" "$region" "${SESSION[domain]}" "$service" "$action" "$@"; then
      API_ERROR=
      return 0
    fi
    case $OUTCOME in
      lost) blocked "${REPLY%%: *}" "${REPLY#*: }" 'give this instance a route to AWS' ;;
      broken) blocked python3 'it ended without an answer' 'check that the image has Python 3.9 or later' ;;
      *)
        API_ERROR=$REPLY
        blocked "$subject" "$API_ERROR" 'read docs/troubleshooting.md'
        ;;
    esac
    if [[ $API_ERROR == *Expired* ]]; then
      SESSION[keys_expire]=0
    fi
    if [[ $OUTCOME == refused ]] || ! is_patient; then
      return 1
    fi
    nap_at_least $((attempt / 3))
  done
  return 1
}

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
      "deployment=@berth:deployment" "group=@berth:group" "standby=@berth:standby" \
      "server=@berth:server" "revision=@berth:revision" \
      "rollback=@berth:rollback" "budget=@berth:max-unavailable" \
      "take_over_from=@berth:take-over-from" "proven=@berth:state:proven" \
      "claim=@berth:state:claim" "lock=@berth:state:lock" "revived=@berth:state:revived" \
      "report=@berth:state:health" "spare_report=@berth:state:spare" "alive=@berth:state:alive" \
      "ignore_ready=@berth:state:ignore-ready" "maintenance=@berth:state:maintenance" \
      "request=@berth:state:request" "build=@berth:build" || return 1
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

  describe_asgs asgs "Filters.member.1.Name=tag:berth:deployment" "Filters.member.1.Values.member.1=$DEPLOYMENT" ||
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

# Scaling this server's ASGs, and ending their lifecycle hooks.

scale() {
  local asg=$1 capacity=$2
  local call=(SetDesiredCapacity)

  if [[ ${FLEET[$asg.proven]} == foreign ]]; then
    call=(UpdateAutoScalingGroup MinSize=0)
  fi
  call_aws autoscaling "${call[@]}" "AutoScalingGroupName=$asg" "DesiredCapacity=$capacity" || return 1
  FLEET[$asg.desired]=$capacity
  log "scaled $asg to $capacity"
}

# Starts a server's last proven ASG again, unless it has another that runs (this instance's aside).
restart_last_proven() {
  local server=$1
  local asg last=

  for asg in ${FLEET[asgs]}; do
    # AWS would refuse for ever to start one whose maximum is 0, as it is while the ASG is being deleted.
    if [[ ${FLEET[$asg.server]} != "$server" || $asg == "$ASG" || ${FLEET[$asg.maximum]} == 0 ]]; then
      continue
    elif [[ ${FLEET[$asg.desired]} != 0 ]]; then
      return 0
    elif ! is_on_trial "$asg" && ! is_older_asg "$asg" "${last:-$asg}"; then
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
  call_aws autoscaling CompleteLifecycleAction "AutoScalingGroupName=$asg" "InstanceId=$id" \
    "LifecycleHookName=$hook" "LifecycleActionResult=$result"
}

# The old values have been applied since this instance's ASG was made.
is_superseded() {
  local asg

  for asg in ${FLEET[generations]}; do
    if ! is_on_trial "$asg" && is_older_asg "$ASG" "$asg"; then
      return 0
    fi
  done
  return 1
}

# With volumes, the previous version comes back only if nothing else has run on them: between this instance's own fence
# and its first start. An earlier successor may have got further.
goes_back() {
  [[ ${FLEET[$ASG.rollback]} == true || (${FLEET[$ASG.rollback]} == "unstarted" && -e $STATE_DIR/untouched) ]]
}

# An ASG that fails its trial resigns, or it would go on launching, and take over long after the apply failed.
resign() {
  if goes_back || is_superseded; then
    restart_last_proven "$SERVER" || return 1
  fi
  scale "$ASG" 0
}

abandon_launch() {
  if is_on_trial "$ASG" && ! is_leaving "$INSTANCE"; then
    resign || return 1
    # Terraform stops waiting for capacity only when the ASG is gone. One that `berth roll` revived is older, and stays.
    if [[ ! ${FLEET[$ASG.revived]} ]] &&
      call_aws autoscaling DeleteAutoScalingGroup "AutoScalingGroupName=$ASG" ForceDelete=true; then
      return 0
    fi
  fi
  complete_hook "$INSTANCE" ABANDON
}

is_terminating() {
  metadata autoscaling/target-lifecycle-state && [[ $REPLY == Terminated ]]
}

end_termination() {
  is_terminating && read_tagged_asgs && complete_hook "$INSTANCE" CONTINUE
}

# The unit tells systemd not to start the agent again after this status.
exit_for_good() {
  wait_for 300 end_termination
  exit 78
}

# Fetches the bundle, which is the user's scripts and attach-eni.sh, and puts it in this script's place.

get_document() {
  local name=$1 version=$2
  call_aws ssm GetDocument "Name=$name" "DocumentVersion=$version"
}

# Writes a document's part of the bundle to a file, from the newest or the oldest version that is labelled with the
# bundle's hash. Each change of the bundle adds a version, so an older generation finds its own further back.
fetch_part() {
  local name=$1 which=$2 file=$3
  local part="$BUNDLE_SHA256 ([A-Za-z0-9+/=]*)"
  local version

  get_document "$name" "\$LATEST" && ask_client text DocumentVersion || return 1
  version=$REPLY
  rm -f "$file"
  while true; do
    if [[ ! $API_ERROR ]] && ask_client text Content && [[ $REPLY =~ $part ]]; then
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
replace_self() {
  local bundle=$RUN_DIR/bundle draft=$0.new deadline=$((SECONDS + LAUNCH_TIMEOUT / 2))

  step fetch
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
