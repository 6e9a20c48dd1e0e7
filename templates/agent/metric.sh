# shellcheck shell=bash
# The metric Berth/IdentityHeld. A server reports only while it is whole, so the alarm is on missing data.

NEXT_REPORT=0

report_metric() {
  ((SECONDS >= NEXT_REPORT)) && { [[ $DOMAIN ]] || identify; } || return 0
  NEXT_REPORT=$((SECONDS + 30))
  aws monitoring CLOUDWATCH 2010-08-01 PutMetricData Namespace=Berth \
    MetricData.member.1.{MetricName=IdentityHeld,Value=1,Dimensions.member.{1.Name=Group,1.Value="$GROUP",2.Name=Server,2.Value="$SERVER"}} ||
    true
}
