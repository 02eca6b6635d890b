# Written by scripts/dashboard.py.
apiVersion: 1
providers:
- name: crawld
  type: file
  options:
    path: /etc/grafana/crawld
