# docs/operations.md says when each alert fires, and what to do.
# After an edit: promtool test rules crawld.rules.test.yml
groups:
  - name: crawld
    rules:
      - alert: CrawldDown
        expr: up{job="crawld"} == 0 or absent(up{job="crawld"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape crawld.

      # The wait also keeps a run that has only just started or resumed from firing. Every node of
      # a cluster reports the job as running, but counts only its own records, so all are added up.
      - alert: CrawldJobStalled
        expr: |
          crawld_job_running == 1
          unless ignoring (instance)
            sum without (instance, outcome) (increase(crawld_urls_total[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} is running but writes no records."
          action: "crawld explain {{ $labels.job_name }}"

      # The time stays in the past for as long as the run that is due has not started.
      - alert: CrawldRunOverdue
        expr: crawld_job_next_run_timestamp_seconds < time() unless crawld_job_paused == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A scheduled run of {{ $labels.job_name }} has not started."
          action: "crawld explain {{ $labels.job_name }}"

      # Looking back keeps it firing while the daemon restarts. Every node of a cluster reports it.
      - alert: CrawldJobFailed
        expr: max without (instance) (last_over_time(crawld_job_failed[5m])) == 1
        labels: {severity: warning}
        annotations:
          summary: "The last run of {{ $labels.job_name }} has failed."
          action: "crawld status {{ $labels.job_name }}"

      # A kill is how every timeout ends, so a few are normal.
      - alert: CrawldWorkerKills
        expr: increase(crawld_worker_kills_total[10m]) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Workers of the {{ $labels.pool }} pool keep passing their deadline."
          action: crawld workers

      # The floor keeps one dead link in a small job from firing.
      - alert: CrawldFailureRate
        expr: |
          sum without (outcome) (increase(crawld_urls_total{outcome="failed"}[15m]))
            / sum without (outcome) (increase(crawld_urls_total{outcome=~"fetched|failed"}[15m]))
            > 0.1
          and sum without (outcome) (increase(crawld_urls_total{outcome="failed"}[15m])) >= 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 10% of the URLs of {{ $labels.job_name }} fail."
          action: "crawld status {{ $labels.job_name }}"

      # The first half warns early; the second covers a min_free that is set above 1 GB.
      - alert: CrawldLowDisk
        expr: crawld_disk_free_bytes < 1e9 or crawld_disk_low == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Disk space is low; under min_free, the crawl pauses.

      # A file that is rejected at start-up is counted before the first scrape, so it shows
      # no increase. The second half catches it.
      - alert: CrawldJobRejected
        expr: |
          increase(crawld_spool_files_total{result="rejected"}[1h]) > 0
          or (
            crawld_spool_files_total{result="rejected"} > 0
            and ignoring (result) time() - process_start_time_seconds < 3600
          )
        labels: {severity: warning}
        annotations:
          summary: A job file was rejected; its .error file in the spool's rejected/ says why.

      - alert: CrawldRemovalsHeld
        expr: crawld_removals_held > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The change feed of {{ $labels.job_name }} holds removals back."
          action: "Check the site, then: crawld approve {{ $labels.job_name }}"

      - alert: CrawldLinksBroken
        expr: max by (job_name) (crawld_links_broken) > 0
        labels: {severity: warning}
        annotations:
          summary: "Broken links in {{ $labels.job_name }}: {{ $value }}."
          action: "Open {{ $labels.job_name }}/latest/links.html in the output folder."

      # A backlog that is shrinking is no trouble, however large.
      - alert: CrawldDeliveryStuck
        expr: |
          crawld_delivery_backlog > 0
          unless crawld_delivery_backlog < crawld_delivery_backlog offset 5m
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} cannot deliver to {{ $labels.destination }}."
          action: "crawld status {{ $labels.job_name }}"

      # Such pages leave no backlog. The wait lets a run try them again.
      - alert: CrawldDeliveryRefused
        expr: max without (instance) (last_over_time(crawld_delivery_refused[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Pages of {{ $labels.job_name }} that {{ $labels.destination }} refuses: {{ $value }}."
          action: "crawld status {{ $labels.job_name }}"

      # The series is 0 for a moment after each run, until its manifest has been tried.
      - alert: CrawldNotifyFailing
        expr: max without (instance) (max_over_time(crawld_notify_failing[5m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} cannot post to its notify URL."
          action: "crawld status {{ $labels.job_name }}"

      - alert: CrawldFreshnessLow
        expr: max without (instance) (last_over_time(crawld_job_freshness_ratio[5m])) < 0.8
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "About {{ $value | humanizePercentage }} of the pages of {{ $labels.job_name }} are current."
          action: "crawld status {{ $labels.job_name }}"

      - alert: CrawldItemsStopped
        expr: max without (instance) (last_over_time(crawld_items_stopped[5m])) == 1
        labels: {severity: warning}
        annotations:
          summary: "The pages of {{ $labels.job_name }} no longer give {{ $labels.item }}."
          action: "crawld status {{ $labels.job_name }}"

      - alert: CrawldFieldStopped
        expr: max without (instance) (last_over_time(crawld_field_stopped[5m])) == 1
        labels: {severity: warning}
        annotations:
          summary: "The field {{ $labels.field }} of {{ $labels.job_name }} no longer matches."
          action: "crawld status {{ $labels.job_name }}"
