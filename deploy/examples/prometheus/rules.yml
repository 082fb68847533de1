groups:
  - name: edge-bss
    rules:
      # Of the time with a known count, the share in which somebody talked.
      - record: instance:edge_bss_talk:ratio_rate15m
        expr: >
          sum by (instance) (rate(edge_bss_count_seconds_total{talkers=~"[1-9]"}[15m]))
          / sum by (instance) (rate(edge_bss_count_seconds_total{talkers!="unknown"}[15m]))

      # The share of the last day for which the room was in use.
      - record: instance:edge_bss_meeting:ratio_avg1d
        expr: avg_over_time(edge_bss_meeting_in_progress[1d])

      - alert: EdgeBssNotCounting
        expr: rate(edge_bss_count_seconds_total{talkers="unknown"}[5m]) > 0.5 or up{job=~"edge-bss-.*"} == 0
        for: 5m
        annotations:
          summary: "{{ $labels.instance }} is not counting; `edge-bss-host status` says why."
