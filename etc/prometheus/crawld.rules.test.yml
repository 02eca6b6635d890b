# promtool test rules crawld.rules.test.yml
# A check without exp_alerts expects silence.
rule_files: [crawld.rules.yml]
evaluation_interval: 1m

tests:
  - name: a daemon that stays away is down, and one that restarts is not
    interval: 1m
    input_series:
      - {series: 'up{job="crawld",instance="gone"}', values: 1 1 0x10}
      - {series: 'up{job="crawld",instance="restarted"}', values: 1 1 0 1x9}
      - {series: 'up{job="other",instance="other"}', values: 0x12}
    alert_rule_test:
      - {alertname: CrawldDown, eval_time: 3m}
      - alertname: CrawldDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: crawld, instance: gone}
            exp_annotations: &down {summary: Prometheus cannot scrape crawld.}

  - name: a daemon that is not among the targets is down
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x10}
    alert_rule_test:
      - alertname: CrawldDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: crawld}
            exp_annotations: *down

  - name: a job without new records is stalled, unless it is paused or has just started
    interval: 1m
    input_series:
      - {series: 'crawld_job_running{job_name="stuck"}', values: 1x45}
      - {series: 'crawld_urls_total{job_name="stuck",outcome="fetched"}', values: 0+9x10 90x35}
      - {series: 'crawld_job_running{job_name="busy"}', values: 1x45}
      - {series: 'crawld_urls_total{job_name="busy",outcome="fetched"}', values: 0+1x45}
      - {series: 'crawld_urls_total{job_name="busy",outcome="failed"}', values: 0x45}
      - {series: 'crawld_job_running{job_name="paused"}', values: 0x45}
      - {series: 'crawld_urls_total{job_name="paused",outcome="fetched"}', values: 5x45}
      - {series: 'crawld_job_running{job_name="started"}', values: 0x40 1x5}
      - {series: 'crawld_urls_total{job_name="started",outcome="fetched"}', values: 5x45}
    alert_rule_test:
      - {alertname: CrawldJobStalled, eval_time: 35m}
      - alertname: CrawldJobStalled
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: stuck}
            exp_annotations:
              summary: stuck is running but writes no records.
              action: crawld explain stuck

  - name: a job is not stalled while any node of its own cluster writes records
    interval: 1m
    input_series:
      - {series: 'crawld_job_running{job_name="docs",cluster="x",instance="a"}', values: 1x45}
      - {series: 'crawld_urls_total{job_name="docs",cluster="x",instance="a"}', values: 0+9x45}
      - {series: 'crawld_job_running{job_name="docs",cluster="x",instance="b"}', values: 1x45}
      - {series: 'crawld_urls_total{job_name="docs",cluster="x",instance="b"}', values: 0x45}
      - {series: 'crawld_job_running{job_name="docs",cluster="y",instance="c"}', values: 1x45}
      - {series: 'crawld_urls_total{job_name="docs",cluster="y",instance="c"}', values: 0x45}
    alert_rule_test:
      - alertname: CrawldJobStalled
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: docs, cluster: "y", instance: c}
            exp_annotations:
              summary: docs is running but writes no records.
              action: crawld explain docs

  - name: a run that is due and does not start is overdue, unless its job is paused
    interval: 1m
    input_series:
      - {series: 'crawld_job_next_run_timestamp_seconds{job_name="late"}', values: 600x30}
      - {series: 'crawld_job_paused{job_name="late"}', values: 0x30}
      - {series: 'crawld_job_next_run_timestamp_seconds{job_name="paused"}', values: 600x30}
      - {series: 'crawld_job_paused{job_name="paused"}', values: 1x30}
      - {series: 'crawld_job_next_run_timestamp_seconds{job_name="ok"}', values: 600x12 9000x18}
      - {series: 'crawld_job_paused{job_name="ok"}', values: 0x30}
    alert_rule_test:
      - {alertname: CrawldRunOverdue, eval_time: 20m}
      - alertname: CrawldRunOverdue
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: late}
            exp_annotations:
              summary: A scheduled run of late has not started.
              action: crawld explain late

  - name: a failed job fires once for a cluster, also through a restart, until a run finishes
    interval: 1m
    input_series:
      - {series: 'crawld_job_failed{job_name="docs",instance="a"}', values: 0 0 1x3 stale _ 1x3 0x3}
      - {series: 'crawld_job_failed{job_name="docs",instance="b"}', values: 0 0 1x3 stale}
      - {series: 'crawld_job_running{job_name="docs",instance="a"}', values: 1 1 0 1x12}
      - {series: 'crawld_job_failed{job_name="blog",instance="a"}', values: 0x15}
    alert_rule_test:
      - {alertname: CrawldJobFailed, eval_time: 1m}
      - alertname: CrawldJobFailed
        eval_time: 2m
        exp_alerts: &failed
          - exp_labels: {severity: warning, job_name: docs}
            exp_annotations:
              summary: The last run of docs has failed.
              action: crawld status docs
      - {alertname: CrawldJobFailed, eval_time: 4m, exp_alerts: *failed}
      - {alertname: CrawldJobFailed, eval_time: 7m, exp_alerts: *failed}
      - {alertname: CrawldJobFailed, eval_time: 11m, exp_alerts: *failed}
      - {alertname: CrawldJobFailed, eval_time: 12m}

  - name: steady kills fire, and one burst does not
    interval: 1m
    input_series:
      - {series: 'crawld_worker_kills_total{pool="fetcher"}', values: 0+3x30}
      - {series: 'crawld_worker_kills_total{pool="parser"}', values: 0x15 50x15}
    alert_rule_test:
      - {alertname: CrawldWorkerKills, eval_time: 10m}
      - alertname: CrawldWorkerKills
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, pool: fetcher}
            exp_annotations:
              summary: Workers of the fetcher pool keep passing their deadline.
              action: crawld workers

  - name: many failures fire, and a small share or a small number does not
    interval: 1m
    input_series:
      - {series: 'crawld_urls_total{job_name="bad",outcome="fetched"}', values: 0+20x20}
      - {series: 'crawld_urls_total{job_name="bad",outcome="failed"}', values: 0+5x20}
      - {series: 'crawld_urls_total{job_name="bad",outcome="blocked"}', values: 0+500x20}
      - {series: 'crawld_urls_total{job_name="large",outcome="fetched"}', values: 0+100x20}
      - {series: 'crawld_urls_total{job_name="large",outcome="failed"}', values: 0+5x20}
      - {series: 'crawld_urls_total{job_name="small",outcome="fetched"}', values: 0x9 2x10}
      - {series: 'crawld_urls_total{job_name="small",outcome="failed"}', values: 0x9 2x10}
    alert_rule_test:
      - {alertname: CrawldFailureRate, eval_time: 4m}
      - alertname: CrawldFailureRate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: bad}
            exp_annotations:
              summary: Over 10% of the URLs of bad fail.
              action: crawld status bad

  - name: a disk is low under 1 GB or under min_free
    interval: 1m
    input_series:
      - {series: 'crawld_disk_free_bytes{instance="filling"}', values: 500000000x10}
      - {series: 'crawld_disk_low{instance="filling"}', values: 0x10}
      - {series: 'crawld_disk_free_bytes{instance="held"}', values: 5000000000x10}
      - {series: 'crawld_disk_low{instance="held"}', values: 1x10}
      - {series: 'crawld_disk_free_bytes{instance="roomy"}', values: 5000000000x10}
      - {series: 'crawld_disk_low{instance="roomy"}', values: 0x10}
    alert_rule_test:
      - {alertname: CrawldLowDisk, eval_time: 3m}
      - alertname: CrawldLowDisk
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: filling}
            exp_annotations: &disk
              summary: Disk space is low; under min_free, the crawl pauses.
          - exp_labels: {severity: critical, instance: held}
            exp_annotations: *disk

  - name: a rejected file fires for an hour, even if it came before the first scrape
    interval: 1m
    input_series:
      - {series: 'crawld_spool_files_total{instance="old",result="rejected"}', values: 0x5 1x70}
      - {series: 'process_start_time_seconds{instance="old"}', values: -9000x75}
      - {series: 'crawld_spool_files_total{instance="new",result="rejected"}', values: 1x75}
      - {series: 'process_start_time_seconds{instance="new"}', values: 0x75}
      - {series: 'crawld_spool_files_total{instance="ok",result="rejected"}', values: 0x75}
      - {series: 'crawld_spool_files_total{instance="ok",result="accepted"}', values: 0+1x75}
      - {series: 'process_start_time_seconds{instance="ok"}', values: 0x75}
    alert_rule_test:
      - alertname: CrawldJobRejected
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: old, result: rejected}
            exp_annotations: &rejected
              summary: A job file was rejected; its .error file in the spool's rejected/ says why.
          - exp_labels: {severity: warning, instance: new, result: rejected}
            exp_annotations: *rejected
      - {alertname: CrawldJobRejected, eval_time: 70m}

  - name: held removals fire until they are approved
    interval: 1m
    input_series:
      - {series: 'crawld_removals_held{job_name="docs"}', values: 12x10 0x5}
      - {series: 'crawld_removals_held{job_name="blog"}', values: 0x15}
    alert_rule_test:
      - alertname: CrawldRemovalsHeld
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: docs}
            exp_annotations:
              summary: The change feed of docs holds removals back.
              action: "Check the site, then: crawld approve docs"
      - {alertname: CrawldRemovalsHeld, eval_time: 12m}

  - name: broken links fire once for a cluster, until a run finds none
    interval: 1m
    input_series:
      - {series: 'crawld_links_broken{job_name="docs", instance="a"}', values: 3x10 0x5}
      - {series: 'crawld_links_broken{job_name="docs", instance="b"}', values: 3x10 0x5}
      - {series: 'crawld_links_broken{job_name="blog", instance="a"}', values: 0x15}
    alert_rule_test:
      - alertname: CrawldLinksBroken
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: docs}
            exp_annotations:
              summary: "Broken links in docs: 3."
              action: Open docs/latest/links.html in the output folder.
      - {alertname: CrawldLinksBroken, eval_time: 12m}

  - name: a backlog fires unless it shrinks
    interval: 1m
    input_series:
      - {series: 'crawld_delivery_backlog{job_name="docs",destination="dead"}', values: 12x20 0x5}
      - {series: 'crawld_delivery_backlog{job_name="docs",destination="slow"}', values: 900-10x25}
    alert_rule_test:
      - alertname: CrawldDeliveryStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: docs, destination: dead}
            exp_annotations:
              summary: docs cannot deliver to dead.
              action: crawld status docs
      - {alertname: CrawldDeliveryStuck, eval_time: 22m}

  - name: refused pages fire once for a cluster, also through a restart, until they are accepted
    interval: 1m
    input_series:
      - {series: 'crawld_delivery_refused{job_name="docs",destination="index",instance="a"}', values: 2x12 stale _ 2x5 0x5}
      - {series: 'crawld_delivery_refused{job_name="docs",destination="index",instance="b"}', values: 2x12 stale}
      - {series: 'crawld_delivery_refused{job_name="blog",destination="index",instance="a"}', values: 1x3 0x25}
    alert_rule_test:
      - {alertname: CrawldDeliveryRefused, eval_time: 5m}
      - alertname: CrawldDeliveryRefused
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: docs, destination: index}
            exp_annotations:
              summary: "Pages of docs that index refuses: 2."
              action: crawld status docs
      - {alertname: CrawldDeliveryRefused, eval_time: 23m}

  - name: a notify URL that keeps failing fires, also across runs, and a short outage does not
    interval: 1m
    input_series:
      - {series: 'crawld_notify_failing{job_name="docs",instance="a"}', values: 1x9 0 1x14 0x10}
      - {series: 'crawld_notify_failing{job_name="blog",instance="a"}', values: 1x10 0x25}
    alert_rule_test:
      - {alertname: CrawldNotifyFailing, eval_time: 15m}
      - alertname: CrawldNotifyFailing
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: docs}
            exp_annotations:
              summary: docs cannot post to its notify URL.
              action: crawld status docs
      - {alertname: CrawldNotifyFailing, eval_time: 32m}

  - name: freshness that stays low fires, and a dip does not
    interval: 1m
    input_series:
      - {series: 'crawld_job_freshness_ratio{job_name="docs",instance="a"}', values: 0.62x70}
      - {series: 'crawld_job_freshness_ratio{job_name="docs",instance="b"}', values: 0.62x70}
      - {series: 'crawld_job_freshness_ratio{job_name="blog",instance="a"}', values: 0.99x30 0.5x40}
    alert_rule_test:
      - {alertname: CrawldFreshnessLow, eval_time: 50m}
      - alertname: CrawldFreshnessLow
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: docs}
            exp_annotations:
              summary: About 62% of the pages of docs are current.
              action: crawld status docs

  - name: items and fields that have stopped fire once for a cluster, also through a restart
    interval: 1m
    input_series:
      - {series: 'crawld_items_stopped{job_name="shop",item="offers",instance="a"}', values: 0x12 1 stale}
      - {series: 'crawld_items_stopped{job_name="shop",item="offers",instance="b"}', values: 0x12 1 stale}
      - {series: 'crawld_field_stopped{job_name="shop",field="price",instance="a"}', values: 0x12 1 stale}
      - {series: 'crawld_field_stopped{job_name="shop",field="name",instance="a"}', values: 0x16}
    alert_rule_test:
      - {alertname: CrawldItemsStopped, eval_time: 12m}
      - {alertname: CrawldFieldStopped, eval_time: 12m}
      - alertname: CrawldItemsStopped
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: shop, item: offers}
            exp_annotations:
              summary: The pages of shop no longer give offers.
              action: crawld status shop
      - alertname: CrawldFieldStopped
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: shop, field: price}
            exp_annotations:
              summary: The field price of shop no longer matches.
              action: crawld status shop
