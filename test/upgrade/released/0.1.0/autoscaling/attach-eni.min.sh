set -Eeuo pipefail
shopt -s nullglob
E=/var/lib/berth
I=/run/berth
Ac=install
Bl=
Bm=
Bn=0
log() {
TZ=UTC printf '%(%FT%TZ)T berth: %s\n' -1 "${*//$'\n'/ }" >&2
}
announce() {
[[ $Bl == "$1 $((SECONDS / 3600))" ]] || log "state=$1"
Bl="$1 $((SECONDS / 3600))"
}
step() {
Ac=$1
log "step $Ac"
}
fail() {
local Co=$1 Cp=$2 Cq=$3
log "FAILED at step $Ac: $Co: $Cp. Fix: $Cq."
exit 1
}
nap() {
sleep "$1" &
wait $! || true
}
A() {
local Cr=$((SECONDS + $1)) V=20
shift
until "$@"; do
((SECONDS <= Cr)) || return 1
nap "0.$((V / 100))$((V / 10 % 10))"
((V >= 500)) || V=$((V + 10))
done
}
imds() {
local path=$1 Cs=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}
shift
curl -sf -m 2 --noproxy '*' "$@" "${Cs%/}/latest/$path"
}
metadata() {
if ((SECONDS >= Bn)); then
Bm=$(imds api/token -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 900') || return
Bn=$((SECONDS + 600))
fi
REPLY=$(imds "meta-data/$1" "${@:2}" -H @- <<<"X-aws-ec2-metadata-token: $Bm")
}
declare -A W Ap
declare -A P ADDRESSES Aq
Ar=
Am() {
local path mac id
for path in /sys/class/net/*/address; do
link=${path:15:-8}
read -r mac <"$path" && read -r id <"${path%/*}/ifindex" && [[ -e /run/udev/data/n$id &&($mac == "${P[$1]:-}" || (! ${P[$1]:-} && "${P[*]} 00:00:00:00:00:00" != *"$mac"*)) ]] || continue
metadata "network/interfaces/macs/$mac/{interface-id,local-ipv4s,ipv6s,subnet-ipv4-cidr-block}" -w '|' &&[[ $REPLY == eni-*\|[1-9]*\|*\|*\| ]] && id=${REPLY%%|*} && P[$id]=$mac Aq[$id]=${REPLY//$'\n'/ }
[[ $mac == "${P[$1]:-}" && ${Aq[$1]:-} ]] && return
done
return 1
}
W() {
local As=$1 Ct=$2 address Bo=/${subnet#*/} At=192.0.2.1 Bp=169.254.0.0/16 Bq
shift 2
(($#)) || return 0
[[ $As == -4 ]] || Bo=' nodad' At=2001:db8::1 Bp=fd00:ec2::/32
for address; do
Bq+="address add $address$Bo dev $link noprefixroute
rule add protocol kernel pref 1001 from $address table $table
"
done
if [[ ${W[$name]:-} ]]; then
X "$@" && return
log "restoring $link"
fi
ip "$As" -force -batch - 2>"$I/ip" <<<"link set $link up mtu $Cu group 1000
$Bq route replace default via $Ct onlink protocol kernel dev $link table $table
rule add protocol kernel pref 1000 table main suppress_prefixlength 0 suppress_ifgroup 1000
${Au:+rule add protocol kernel pref 1002 to $Bp table main
rule add protocol kernel pref 1003 table $table}"
X "$@"
}
X() {
for address; do
REPLY=$(ip "$As" -batch - 2>&1 <<<"address show dev $link to $address
route get $At from $address
${Au:+route get $At}") &&[[ $REPLY == *'group 1000'*inet* && ${REPLY//"dev $link table $table "/} != *' dev '* ]] || return
done
}
L() {
local name=$1 table=$((1000 + $3)) link ipv4s ipv6s subnet address Au=
Av='its link or its metadata did not appear'
Am "$2" || return
IFS='|' read -r _ ipv4s ipv6s subnet _ <<<"${Aq[$2]}"
for address in ${ADDRESSES[$2]:-}; do
[[ ${W[$name]:-} || "$ipv4s $ipv6s " == *"${address##*:} "* ]] || return
done
[[ $name != - ]] || read -r Cu <"/sys/class/net/$link/mtu"
[[ $name != "$EGRESS_INTERFACE" ]] || Au=true
Av="$link did not take its addresses and routes (see $I/ip)"
echo 2 >"/proc/sys/net/ipv4/conf/$link/rp_filter"
address=${subnet%/*}
W -4 "${address%.*}.$((${address##*.} + 1))" $ipv4s && W -6 fe80:ec2::1 $ipv6s &&W[$name]=$link Ap[$name]=$ipv4s${ipv6s:+ $ipv6s}
}
M() {
[[ $Ar ]] || { metadata mac && metadata "network/interfaces/macs/$REPLY/interface-id" && Ar=$REPLY; } &&L - "$Ar" 0
}
Y() {
local A name id index
[[ ${W[-]:-} ]] || A "${1:-120}" M ||fail metadata 'it does not answer' 'let root reach it'
for A in "${INTERFACES[@]}"; do
read -r name id index _ <<<"$A"
A "${1:-120}" L "$name" "$id" "$index" ||fail "$name ($id)" "$Av" 'check that it is attached, and read dmesg'
done
}
N() {
local A name id index K=0
M || true
for A in "${INTERFACES[@]}"; do
read -r name id index _ <<<"$A"
L "$name" "$id" "$index" || { log "$name ($id): $Av" && K=1; }
done
return $K
}
declare -A Q Br
Z() {
local path serial device=xvd${3: -1}
for path in /sys/block/nvme*/device/serial; do
read -r serial <"$path" && [[ $serial == "${2/-/}" ]] && device=${path:11:-14}
done
[[ -e /sys/block/$device && -b /dev/$device ]] && Q[$1]=/dev/$device
}
An() {
local Bs
for Bs in 0 131071K; do
REPLY=$(blkid -pO $Bs "$1" 2>&1)
[[ $? == 2 && ! $REPLY ]] || return
done
[[ $(wipefs "$1" 2>&1 && head -c 1M "$1" | wc -c) == 1048576 ]]
}
Aa() {
findmnt -S "${Q[$1]}" -M "$2" >/dev/null
}
Ao() {
local volume="$1 ($2)" device=${Q[$1]} filesystem=$4 F=$5 Aw=$6 Bt=$7 found
if ! Aa "$1" "$F"; then
if An "$device"; then
log "$volume is blank; formatting it as $filesystem"
"mkfs.$filesystem" -q "$device" || fail "$volume" "mkfs.$filesystem failed" 'install it in the prepare script'
fi
found=$(blkid -p -o value -s TYPE -s PTTYPE "$device")
[[ $found == "$filesystem" ]] ||fail "$volume" "it is neither blank nor $filesystem (found: ${found:-nothing readable})" 'check filesystem in the spec, or repair it'
mkdir -p "$F"
chattr +i "$F" 2>/dev/null
mount -t "$filesystem" -o "$Bt" "$device" "$F" ||fail "$volume" 'mount failed' 'check mountOptions, and read dmesg'
restorecon "$F" 2>/dev/null
fi
[[ $Aw == root:root || ,$Bt, == *,ro,* ]] || chown "$Aw" "$F" ||fail "$volume" "cannot give it to $Aw" 'create the user in the prepare script'
}
Ab() {
local name=$1 device=${Q[$1]} filesystem=$4 F=$5 Ax
read -r Ax <"/sys/block/${device##*/}/size" || return
[[ $Ax != "${Br[$name]:-}" ]] || return 0
Br[$name]=$Ax
REPLY=$(if [[ $filesystem == xfs ]]; then xfs_growfs "$F"; else resize2fs "$device"; fi 2>&1) ||log "could not grow $name: $REPLY"
}
Ac() {
local A volume
for A in "${VOLUMES[@]}"; do
read -ra volume <<<"$A"
A "${1:-120}" Z "${volume[@]}" ||fail "${volume[0]} (${volume[1]})" 'its device did not appear' 'check that it is attached, and read dmesg'
[[ ${volume[4]} == - ]] || { Ao "${volume[@]}" && Ab "${volume[@]}"; }
done
}
Ad() {
local A volume
for A in "${VOLUMES[@]}"; do
read -ra volume <<<"$A"
Z "${volume[@]}" &&{ [[ ${volume[4]} == - ]] || { Aa "${volume[0]}" "${volume[4]}" && Ab "${volume[@]}"; }; } &&continue
log "${volume[0]} (${volume[1]}) is gone or not mounted"
return 1
done
}
Ap() {
local index F K=0
for ((index = ${#VOLUMES[@]}; index--; )); do
read -r _ _ _ _ F _ <<<"${VOLUMES[index]}"
[[ $F == - ]] || ! mountpoint -q "$F" || umount "$F" || K=1
done
return $K
}
Bu=
Ad=0
Aq() {
local A Ay
: >"$E/environment"
for A in "${FILES[@]}"; do
Ay=$E/${A% *}
base64 -d <<<"${A#* }" >"$Ay"
chmod 700 "$Ay"
done
}
Ar() {
local A name key addresses=${Ap[${INTERFACES%% *}]:-}
printf "BERTH_%s='%s'\n" GROUP "$GROUP" SERVER "$SERVER" PEERS "${PEERS:-}" ADDRESS "${addresses%% *}"
for A in "${INTERFACES[@]}" "${VOLUMES[@]}"; do
name=${A%% *}
key=${name//-/_}
if [[ $A == "$name vol-"* ]]; then
echo "BERTH_${key^^}_DEVICE='${Q[$name]:-}'"
else
addresses=${Ap[$name]:-}
printf "BERTH_${key^^}_%s='%s'\n" ADDRESS "${addresses%% *}" ADDRESSES "$addresses" LINK "${W[$name]:-}"
fi
done
echo "$(<"$E/environment")"
}
O() {
local text
text=$(Ar)
[[ $text != "$Bu" ]] || return 0
echo "$text" >/etc/berth/.environment
mv /etc/berth/{.,}environment
Bu=$text
}
P() {
local script=$E/$1 start
[[ -e $script ]] || return 0
read -rn 2 start <"$script" || true
[[ $start == '#!' ]] || script="bash -e $script"
flock -o "$E/$1" timeout -k 5 "$2" bash -ac "unset NOTIFY_SOCKET; . /etc/berth/environment; exec $script" &
wait $!
}
Ae() {
[[ ! -e $3 ]] || return 0
step "$1"
O
P "$1" "$2" ||fail "the $1 script" "it exited with $? (124 is a timeout)" 'read the output above'
: >"$3"
}
prepare() {
Ae prepare "$LAUNCH_TIMEOUT" "$E/prepared"
}
Af() {
O
systemd-notify --ready || true
while nap "${BERTH_WATCHDOG_SECONDS:-5}" && [[ -e /proc/$$ && ! -e $I/$$ ]]; do
N || true
done &
: >"$I/start"
Ae start "$HEALTH_TIMEOUT" "$I/started"
Ad=$SECONDS
}
As() {
[[ -e $I/start ]] || return 0
P stop 60 || log "the stop script exited with $?"
rm -f "$I"/start{,ed}
}
check() {
[[ ! -e $E/$1-check ]] || (P "$1-check" 10) &>"$I/$1"
}
Ag() {
step health
A "$HEALTH_TIMEOUT" check health ||fail 'the health check' "it did not pass in $HEALTH_TIMEOUT s ($(tail -n 3 "$I/health"))" 'repair the service, or raise rollout.healthTimeoutSeconds'
Ad=$SECONDS
}
At() {
check health && Ad=$SECONDS
((SECONDS - Ad > HEALTH_TIMEOUT))
}
Ae='' R='' Az=0 Bv=0
Af=(AWS 'it does not answer' 'apply again')
blocked() {
if [[ ${Af[*]} != "$*" ]]; then
log "waiting for $1: $2"
Af=("$@") Bv=$SECONDS
fi
((SECONDS - Bv < 30)) || nap 2
return 1
}
identify() {
metadata '{instance-id,placement/region,services/domain}' -w ' ' && read -r C Bw Ae <<<"$REPLY"
[[ $Ae ]] || blocked metadata 'it does not answer' 'let root reach it'
}
Au() {
local value='[": ]+([^"]+)'
((SECONDS >= Az)) || return 0
metadata iam/security-credentials/ && metadata "iam/security-credentials/$REPLY" &&[[ $REPLY =~ KeyId$value.*AccessKey$value.*\"Token$value ]] ||blocked metadata 'it has no credentials' 'check the instance profile' || return
printf -v Cv 'user="%s:%s"\nheader="X-Amz-Security-Token: %s"' "${BASH_REMATCH[@]:1}"
Az=$((SECONDS + 240))
}
aws() {
local Ag=AWS_ENDPOINT_URL_$2 field Bx=() next=() X='' By=0
Ag=${!Ag:-${AWS_ENDPOINT_URL:-https://$1.$Bw.$Ae}}
for field in "Version=$3" "Action=$4" "${@:5}"; do
Bx+=(--data-urlencode "$field")
done
R=
while ((By < 4)) && Au; do
REPLY=$(echo "$Cv" | curl -qsSK - -m 15 --connect-timeout 3 -w '\n%{http_code}' --aws-sigv4 "aws:amz:$Bw:$1" "${Bx[@]}" "${next[@]}" "${Ag%/}/" 2>&1) && [[ $REPLY == *200 ]] && {
X+=$REPLY
[[ $REPLY =~ extToken\>([^<]+)\</ ]] || { REPLY=$X && return; }
next=(--data-urlencode "NextToken=${BASH_REMATCH[1]}")
continue
}
if [[ $REPLY =~ Code\>([^<]*).*\<Message\>([^<$'\n']{0,200}) ]]; then
R="${BASH_REMATCH[1]}: ${BASH_REMATCH[2]}"
blocked "$4" "$R" 'read docs/troubleshooting.md'
else
blocked "$Ag" "${REPLY%%$'\n'*}" 'give this instance a route to AWS'
fi
[[ $REPLY != *4?? || $R =~ Throttl|Expired ]] || return
Az=0
nap "$((By++ / 2)).$RANDOM"
done
return 1
}
Y='' Ah='' Ai='' Aj=''
declare -A M Ba Bz IPV6_ADDRESSES Bb Ca Cb Bc Bd
declare -A T Ak S Cc N Z Cd Be Bf Ce Cf
declare -A O L Bg U Bh=([none]=terminated)
declare -A H
ec2() {
aws ec2 EC2 2016-11-15 "$@"
}
autoscaling() {
aws autoscaling AUTO_SCALING 2011-01-01 "$@"
}
load() {
local name id value
Bi=
while read -r name id value; do
local -n array=$name
array[$id]=$value
[[ $name != "${3%=*}" ]] || Bi+=" $id"
done < <(awk -v RS='<' -F '>' -v name="/$1" -v id="/$2" -v fields="${*:3}" '
{ gsub(/\n/, " ") }
/^\// {
if (path == root) {
for (i = split(fields, field, "[ =]"); i; i -= 2) print field[i - 1], text[id], text["/" field[i]]
split(root = "", text)
}
if (key && $1 ~ /item|member/) { text["/@" key] = value; key = value = "" }
sub("/[^/]*$", "", path)
next
}
$1 !~ /[\/?]$/ {
path = path "/" $1
if (!root && path ~ name "$") root = path
if ($1 ~ /^[kK]ey$/) key = $2
if ($1 ~ /^[vV]alue$/) value = $2
i = substr(path, length(root) + 1)
if (root) text[i] = text[i] " " $2
}' <<<"$REPLY")
}
describe() {
ec2 "Describe$1" Filter.1.{Name=tag:berth:group,Value.1="$GROUP"} && load "${@:2}" H=@berth:server
}
F() {
local id
describe NetworkInterfaces networkInterfaceSet/item networkInterfaceId M=attachment/instanceId Ba=attachment/deleteOnTermination Bz=attachment/attachmentId P=macAddress Bb=privateIpAddress ADDRESSES=privateIpAddressesSet/item/privateIpAddress Ca=association/publicIp IPV6_ADDRESSES=ipv6AddressesSet/item/ipv6Address Bd=tagSet/item/value Cb=@berth:peer Bc=@berth:retired || return
Y=$Bi
for id in $Y; do
ADDRESSES[$id]+=" ${IPV6_ADDRESSES[$id]}"
done
}
Ah() {
[[ ! ${VOLUMES[*]} ]] || describe Volumes volumeSet/item volumeId M=attachmentSet/item/instanceId Ba=attachmentSet/item/deleteOnTermination
}
E() {
local B id X=''
for B in $Aj; do
autoscaling DescribeAutoScalingGroups "AutoScalingGroupNames.member.1=$B" || return
X+=$REPLY
done
autoscaling DescribeAutoScalingGroups Filters.member.1.{Name=tag:berth:group,Values.member.1="$GROUP"} || return
REPLY+=$X
load Instances/member InstanceId L=LifecycleState Bg=HealthStatus
load AutoScalingGroups/member AutoScalingGroupName T=DesiredCapacity S=CreatedTime Ak=Instances/member/InstanceId H=@berth:server Be=@berth:revision Ce=@berth:rollback Bf=@berth:max-unavailable Cf=@berth:take-over-from N=@berth:state:proven Z=@berth:state:claim Cd=@berth:state:lock Cc=@berth:state:revived
Ah=$Bi Ai=''
for B in $Ah; do
S[$B]=${Cc[$B]:-${S[$B]}}
[[ " $Aj " != *" $B "* ]] || H[$B]=$SERVER N[$B]=foreign S[$B]=0
[[ ${H[$B]} != "$SERVER" ]] || Ai+=" $B"
for id in ${Ak[$B]}; do
O[$id]=$B H[$id]=${H[$B]}
done
done
D=${O[$C]:-}
[[ $D ]] || blocked "$C" "no Auto Scaling group of $GROUP has it" 'apply again' || return
Aj=${Cf[$D]}
}
survey() {
E && F && Ah &&describe Instances instancesSet/item instanceId Bh=instanceState/name U=launchTime
}
B() {
[[ ${Bh[$1]:-} =~ shutting|terminated || ${T[${O[$1]:-none}]:-} == 0 ||${L[$1]:-}${Bg[$1]:-} =~ Terminat|Unhealthy ]]
}
Q() {
[[ ${Bh[$1]:-running}${L[$1]:-InService}${Bg[$1]:-Healthy} =~ running(InService|Terminating:Wait)Healthy ]]
}
G() {
Q "$1" && ! B "$1"
}
R() {
[[ ${S[$1]:-Z}$1 < ${S[$2]}$2 ]]
}
Ai() {
R "${O[$1]:-none}" "$D" ||[[ ${O[$1]:-} == "$D" && ${U[$1]:-Z}$1 < ${U[$C]}$C ]]
}
Av() {
[[ ${H[$1]:-} == "$SERVER" ]] && { B "$1" || Ai "$1"; }
}
Al=
S() {
autoscaling CreateOrUpdateTags Tags.member.1.{ResourceId="$D",ResourceType=auto-scaling-group,Key="berth:state:$1",Value="$2",PropagateAtLaunch=false}
}
Aw() {
local id=${Z[$1]:-none}
id=${id% *}
[ "${Cd[$1]:-0}" -gt "$EPOCHSECONDS" ] ||{ [[ ${L[$id]:-} == Pending* && ${Ak[$1]} == *$id* ]] && ! B "$id"; }
}
Ax() {
local id up='' Cg=$Ah
for id in $Y; do
[[ ${Bc[$id]} ]] || G "${M[$id]:-none}" && up+=" ${H[$id]} "
done
[[ ${U[$J]:-} ]] || Cg+=$Y
for id in $Cg; do
[[ $up == *" ${H[$id]} "* ]] && ! Aw "$id" || down[${H[$id]:-$SERVER}]=true
done
unset 'down[$SERVER]'
}
Ay() {
local B name
for B in $Ai; do
[[ ${N[$B]} && ${Be[$B]} == "${Be[$D]}" && $B != "${O[$J]}" ]] || continue
for name in "${!down[@]}"; do
restore "$name"
done
done
}
claim() {
local -A down=()
Ax
if [[ ${Bf[$D]} != all ]] && [ ${#down[@]} -ge "${Bf[$D]:-1}" ]; then
[[ ! $Al && ${Z[$D]} != "$C"* ]] || S claim none
Al=
Ay
nap "$((RANDOM % 3)).$RANDOM"
blocked rollout.maxUnavailable "down or being replaced: ${!down[*]}" 'run berth roll, which mends those first'
elif [[ ${Z[$D]} != "${Al:=$C $RANDOM}" ]]; then
S claim "$Al" && nap 1
return 1
fi
}
C() {
local A Aa Am name eni id
for A in "${TARGETS[@]}"; do
read -r Aa Am name <<<"$A"
eni=${Bj[$name]:-none}
id=${Bb[$eni]:-$1}
"${@:2}" || [[ $R =~ NotFound|Denied && ${Bd[*]} != *$Aa* ]] || return
done
}
elb() {
aws elasticloadbalancing ELASTIC_LOAD_BALANCING_V2 2015-12-01 "$1" "TargetGroupArn=$Aa" Targets.member.1.{Id="$id",Port="$Am"}
}
deregister() {
elb DeregisterTargets || [[ $R == InvalidTarget* ]]
}
H() {
elb DescribeTargetHealth && [[ $REPLY =~ State\>([^<]*) ]] || return
[[ ${BASH_REMATCH[1]} == "$1" ]] && return
nap 1
blocked "target $id:$Am" "it is ${BASH_REMATCH[1]}" "check the security groups and the health check of $Aa"
}
T() {
[[ ${Bd[$eni]:-} == *"$Aa $Am "* ]] && ! grep -qs "${P[$eni]}" /sys/class/net/*/address
}
withdraw() {
T && return
deregister
local K=$?
! T || A 60 elb RegisterTargets
return $K
}
Az() {
T || H unused
}
Ba() {
E && I && C "$J" H unused
}
drain() {
Q "$J" || return 0
step drain
! C "$J" H healthy || : >"$E/balanced"
await C "$J" deregister
A "$(D "$DRAIN_SECONDS")" Ba || true
}
An=$((EPOCHSECONDS + LAUNCH_TIMEOUT * 3 / 4))
Ch=
D() {
local Bk=$((An - EPOCHSECONDS))
echo $((Bk < 1 ? 1 : Bk < $1 ? Bk : $1))
}
await() {
A $((An - EPOCHSECONDS)) "$@" || fail "${Af[@]}"
}
Aj() {
((EPOCHSECONDS + $1 < An)) ||fail "$D" 'it is too late to take over' 'apply again, or raise rollout.launchTimeoutSeconds'
}
Bb() {
survey && [[ ${U[$C]:-} ]] || return
local start=${S[$D]}
[[ ! ${N[$D]} ]] || start=${U[$C]}
An=$(($(date -d "$start" +%s) + LAUNCH_TIMEOUT * 19 / 20))
}
I() {
! B "$C" || fail "$C" "$D has let it go" 'none if the replacement works'
}
U() {
local id G
J=none
for id in $Ci "${Bj[@]}"; do
[[ ${H[$id]:-} ]] || blocked "$id" 'it is gone, or has lost its tags' 'apply again' || return
G=${M[$id]:-$C}
[[ $G != "$C" ]] || continue
Av "$G" ||blocked "$id" "it is held by $G, which is not a predecessor" 'detach it, or name its group in takeOverFrom' ||return
[[ ${Ba[$id]} != true ]] ||blocked "$id" "it would be deleted with $G" 'clear DeleteOnTermination' || return
J=$G
done
}
decide() {
local A name id Cj
survey && I && U || return
for A in "${INTERFACES[@]}"; do
read -r _ id _ Cj <<<"$A"
[[ $Cj != public || ${Ca[$id]} ]] || blocked "$id" 'it has no Elastic IP' 'apply again' || return
done
for name in $Aj; do
[[ ${T[$name]:-0} == [01] ]] || fail "$name" 'it has several servers' 'name only groups of one in takeOverFrom'
done
! G "$J" || { claim && : >"$E/replacing"; }
}
scale() {
local Ck=(SetDesiredCapacity)
[[ ${N[$1]} != foreign ]] || Ck=(UpdateAutoScalingGroup MinSize=0)
autoscaling "${Ck[@]}" "AutoScalingGroupName=$1" "DesiredCapacity=$2" && T[$1]=$2 && log "scaled $1 to $2"
}
fence() {
local B id
I
U || { survey; return 1; }
for B in $Ai; do
[[ ${T[$B]} == 0 ]] || ! R "$B" "$D" || scale "$B" 0 || return
done
for id in ${Ak[$D]}; do
! Ai "$id" || B "$id" ||autoscaling TerminateInstanceInAutoScalingGroup "InstanceId=$id" ShouldDecrementDesiredCapacity=false || return
done
}
refence() {
E && fence
}
J() {
$Cl || { refence && Cl=true; }
}
K() {
local name=terminate
[[ ${L[$1]:-} == *Wait && ${N[${O[$1]}]} != foreign ]] || return
[[ ${L[$1]} != Pending* ]] || name=launch
autoscaling CompleteLifecycleAction "AutoScalingGroupName=${O[$1]}" "InstanceId=$1" "LifecycleHookName=berth-$name" "LifecycleActionResult=$2"
}
attach() {
ec2 "Attach$1" "$1Id=$2" "InstanceId=$C" "${@:3}" && log "attached $2" && return
[[ ! $R =~ AttachmentLimit|Combination|Zone|Key ]] || fail "$2" "${Af[@]:1}"
return 1
}
Bc() {
local G=${M[$1]}
if [[ $G ]]; then
if ! Q "$G" || ((SECONDS >= Cw)); then
J && K "$G" ABANDON
fi
blocked "$1" "$G may still write to it" 'stop that instance by force'
else
J && attach Volume "$1" "Device=$2"
fi
}
Bd() {
local G=${M[$1]} id=${Bz[$1]}
if [[ $G ]]; then
if [[ $Ch != *$id* ]]; then
J && ec2 DetachNetworkInterface "AttachmentId=$id" Force=true && Ch+=$id || return
fi
blocked "$1" "$G has not released it" 'stop that instance by force'
else
J && attach NetworkInterface "$1" "DeviceIndex=$2" NetworkCardIndex=0
fi
}
take() {
local A id Ab Cl=false K=0
"$1" || return
for A in "${@:3}"; do
read -r _ id Ab _ <<<"$A"
[[ ${M[$id]} == "$C" ]] || "$2" "$id" "$Ab" || K=1
done
return $K
}
Be() {
E && I || return
{ N && Ad; } ||blocked "server $SERVER" 'it lost an ENI or a volume' 'read the output above' || return
[[ ${L[$C]} =~ InService|Proceed ]] || { S proven true && K "$C" CONTINUE; }
}
launch() {
Aj 0
M || true
LAUNCH_TIMEOUT=$(D "$LAUNCH_TIMEOUT") prepare
step decide
await decide
V
drain
step fence
! G "$J" || Aj $((LAUNCH_TIMEOUT / 10))
fence || await refence
step take
Cw=$((SECONDS + 20))
await take Ah Bc "${VOLUMES[@]}"
await take F Bd "${INTERFACES[@]}"
Y "$(D 120)"
Ac "$(D 120)"
local HEALTH_TIMEOUT=$HEALTH_TIMEOUT
HEALTH_TIMEOUT=$(D "$HEALTH_TIMEOUT")
Af
Ag
step prove
[[ ! -e $E/replacing ]] || A "$(D "$HEALTH_TIMEOUT")" check ready ||fail 'the ready check' "it did not pass ($(tail -n 3 "$I/ready"))" 'repair the cluster'
await C "$C" elb RegisterTargets
[[ ! -e $E/balanced ]] || await C "$C" H healthy
await Be
}
Ci='' Cm=0
declare -A Bj
V() {
local id
for id in $Y; do
[[ ! ${Cb[$id]} || ${Bc[$id]} ]] || echo "${H[$id]}=${Bb[$id]}"
done | sort | xargs >"$E/peers"
PEERS=$(<"$E/peers")
}
boot() {
local A name id
for A in "${INTERFACES[@]}" "${VOLUMES[@]}"; do
read -r name id _ <<<"$A"
if [[ $id == vol-* ]]; then Ci+=" $id"; else Bj[$name]=$id; fi
done
step survey
await identify
[[ -e $E/launched ]] || { await Bb && V; }
if [[ -e $E/launched || ${L[$C]} == InService ]]; then resume; else launch; fi
: >"$E/launched"
Cn=$SECONDS
}
resume() {
step resume
PEERS=$(<"$E/peers")
Al
Y
Ac
Af
Ag
}
Ak() {
metadata autoscaling/target-lifecycle-state && [[ $REPLY == Terminated ]]
}
Al() {
! Ak || leave "$DRAIN_SECONDS"
}
Bf() {
Ak && E && K "$C" CONTINUE
}
leave() {
local A name id filesystem F
set +e
trap - ERR EXIT
step leave
[[ ${TARGETS[*]} ]] && A 30 F && A 30 C "$C" withdraw &&A "$1" C "$C" Az
release && for A in "${VOLUMES[@]}"; do
read -r name id _ filesystem F _ <<<"$A"
[[ ${Q[$name]:-} && $F != - && ! -e /sys/fs/$filesystem/${Q[$name]##*/} ]] &&ec2 DetachVolume "VolumeId=$id" "InstanceId=$C"
done
A 300 Bf
exit 78
}
Bg() {
local A id Ab
survey || return
! B "$C" || leave 0
for A in "${INTERFACES[@]}"; do
read -r _ id Ab _ <<<"$A"
[[ ${M[$id]:-} ]] || attach NetworkInterface "$id" "DeviceIndex=$Ab" NetworkCardIndex=0
done
}
condemn() {
step replace
fail "server $SERVER" "$1" 'none if the replacement works'
}
tick() {
Al
if ! Ad || At; then
release || true
condemn 'it lost a volume, or its health check keeps failing'
elif N; then
Cn=$SECONDS
announce healthy
! $METRIC || report_metric
if ((SECONDS > Cm)); then
Cm=$((SECONDS + 60))
! F || V
O
fi
else
announce unhealthy
((SECONDS - Cn < HEALTH_TIMEOUT)) || condemn 'it lost an ENI'
Bg || true
fi
}
restore() {
local B Ao=
for B in $Ah; do
[[ ${H[$B]} == "$1" && $B != "$D" ]] || continue
[[ ${T[$B]} == 0 ]] || return 0
[[ ! ${N[$B]} ]] || R "$B" "${Ao:-$B}" || Ao=$B
done
[[ ! $Ao ]] || scale "$Ao" 1
}
resign() {
[[ ${N[$D]} ]] || B "$C" ||{ { [[ ${Ce[$D]} != true ]] || restore "$SERVER"; } && scale "$D" 0; }
}
Bh() {
survey || return
if [[ ${L[$C]} == Pending* ]]; then
[[ ${Z[$D]} != i-* ]] || ! U || ! G "$J" ||A 20 C "$J" elb RegisterTargets
resign && K "$C" ABANDON
else
B "$C" ||autoscaling SetInstanceHealth "InstanceId=$C" HealthStatus=Unhealthy ShouldRespectGracePeriod=false
fi
}
Bi() {
(
[[ $Ae && $Ac != watch ]] && A 60 Bh && leave 0
) &
wait $! || exit $?
}
Bj() {
install -m 700 "$0" /usr/local/sbin/attach-eni
rm -rf "$E"
mkdir -p /etc/berth "$E" /var/lib/cloud/instance/berth
Aq
printf '%s\n' >/etc/systemd/system/attach-eni.service '[Unit]' {Wants,After}=network-online.target ConditionPathExists=/var/lib/cloud/instance/berth '[Service]' 'ExecStart=/usr/local/sbin/attach-eni run' Type=notify NotifyAccess=all User=root TimeoutStartSec=infinity Restart=on-failure RestartSec=5 RestartPreventExitStatus=78 KillMode=process StandardOutput=journal+console '[Install]' WantedBy=multi-user.target
systemctl enable attach-eni
systemctl restart --no-block attach-eni
}
release() {
As
Ap
}
Bk() {
mkdir -p "$I"
eval "$(
. "$E/environment"
for name in ${!AWS_ENDPOINT_URL@} ${!AWS_EC2_METADATA@} ${!BERTH_@}; do echo "export $name=${!name@Q}"; done
)"
trap 'trap - EXIT ERR; [[ $(systemctl is-system-running) != stopping ]] || { step stop; release; }; exit 0' TERM
trap '((BASH_SUBSHELL)) || fail attach-eni "line $LINENO exited with $?" "read the output above"' ERR
trap 'set +e; trap - ERR; announce failed; Bi' EXIT
announce starting
boot
step watch
: >"$I/$$"
while true; do
nap "${BERTH_WATCHDOG_SECONDS:-5}"
tick
done
}
if (($#)); then Bk; else Bj; fi
