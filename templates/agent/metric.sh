# shellcheck shell=bash
# The metric Berth/IdentityHeld. A server reports only while it is up, so the alarm is on missing data.

report_metric() {
  local metric=MetricData.member.1

  if ! is_due metric 30; then
    return 0
  fi
  if [[ $INSTANCE ]] || identify; then
    briefly query monitoring 2010-08-01 PutMetricData Namespace=Berth \
      "$metric.MetricName=IdentityHeld" "$metric.Value=1" \
      "$metric.Dimensions.member.1.Name=Group" "$metric.Dimensions.member.1.Value=$GROUP" \
      "$metric.Dimensions.member.2.Name=Server" "$metric.Dimensions.member.2.Value=$SERVER" || true
  fi
}
