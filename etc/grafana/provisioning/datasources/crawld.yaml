# Written by scripts/dashboard.py.
apiVersion: 1
datasources:
- name: crawld Prometheus
  uid: crawld-prometheus
  type: prometheus
  access: proxy
  url: http://127.0.0.1:9090
  jsonData:
    timeInterval: 15s
