# Example Prometheus rules. They expect a scrape job named siftcast; docs/monitoring.md shows one.
groups:
  - name: siftcast
    rules:
      - alert: SiftcastDown
        expr: up{job="siftcast"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: siftcast or its database does not answer

      - alert: SiftcastForecastsNotRenewed
        expr: siftcast_problem{kind=~"failed|overdue|expired|rejected"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.forecast_job }} is not renewing its forecasts: {{ $labels.kind }}"

      # A job that something else starts has no schedule to be overdue by, so it is held to its own pace.
      - alert: SiftcastNoRecentSuccess
        expr: >-
          siftcast_last_success_age_seconds > 1.25 * siftcast_longest_pause_seconds + 3600
          and siftcast_last_success_age_seconds > 26 * 3600 and siftcast_scheduled == 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.forecast_job }} last ran well {{ $value | humanizeDuration }} ago"

      - alert: SiftcastNeedsALook
        expr: siftcast_problem{kind!~"failed|overdue|expired|rejected"} == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.forecast_job }} needs a look: {{ $labels.kind }}"

      - alert: SiftcastWorseThanNaive
        expr: siftcast_mase > 1.2 * siftcast_naive_mase
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.forecast_job }} is less accurate than seasonal naive"

      - alert: SiftcastIntervalsTooNarrow
        expr: siftcast_coverage_ratio < 0.6
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "The 80% interval of {{ $labels.forecast_job }} holds {{ $value | humanizePercentage }} of actuals"
