# A job for each board, since each has its own token and certificate. Copy both from the board:
#   sudo cat /var/lib/edge-bss/token-read-only > meeting-room.token
#   sudo edge-bss pair --certificate > meeting-room.crt

rule_files:
  - rules.yml

scrape_configs:
  - job_name: edge-bss-meeting-room
    scrape_interval: 15s
    scheme: https
    authorization:
      credentials_file: meeting-room.token
    tls_config:
      ca_file: meeting-room.crt
      server_name: edge-bss  # Every board's certificate holds this name, whatever its address.
    static_configs:
      # The board's address, reserved in your router, or its name in DNS. Prometheus's own builds have no mDNS.
      - targets: ["192.168.1.20:8750"]
        labels:
          instance: meeting-room
