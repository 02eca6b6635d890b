# A whole configuration for a Prometheus on crawld's machine. To use one that you already have,
# copy the entries under rule_files and scrape_configs into its file.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - crawld.rules.yml

scrape_configs:
  - job_name: crawld  # CrawldDown and the dashboard select on this name
    static_configs:
      - targets: ["127.0.0.1:19478"]  # the daemon's `listen` setting
