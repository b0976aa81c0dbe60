# Each runbook_url is relative to the repository. Prefix it with the address of your copy.
#
# The rules work under any job name. They keep the target label `relay`, which you need only if you
# watch several relays. If your targets have a `service` label, as under the Prometheus Operator,
# Prometheus renames ours to `exported_service`, and the rules read that instead.
#
# Counters are summed, because only a leader counts. A gauge of the log is taken once for each relay.
# `leader + ready == 0` leaves out a standby whose copy of the log is stale.
groups:
  - name: anp2-seeds-health
    rules:
      - alert: SeedsDown
        # A target is ours if it has the stock job name, or has lately exported our metrics.
        # Discovered targets vanish instead of going down, so the last two clauses look for gaps.
        expr: |
          up{job="anp2-seeds"} == 0
          or (up == 0 and on (job, instance) last_over_time(anp2_seeds_build_info[7d]))
          or (
            group by (job, relay) (
              last_over_time(up{job="anp2-seeds", relay!=""}[1d])
              or last_over_time(anp2_seeds_build_info{relay!=""}[1d])
            )
            unless on (job, relay) up
          )
          or on () (absent(up{job="anp2-seeds"}) and on () absent(anp2_seeds_build_info))
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: An anp2-seeds process is down.
          description: Prometheus cannot scrape {{ or $labels.instance "any process" }}.
          runbook_url: docs/runbook.md#seedsdown

      - alert: SeedsCrashLoop
        # The alert clears once the process has stayed up for an hour.
        expr: |
          changes(anp2_seeds_process_start_time_seconds[3h]) >= 5
          and time() - last_over_time(anp2_seeds_process_start_time_seconds[1h]) < 3600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An anp2-seeds process keeps restarting.
          description: "{{ $labels.instance }} has restarted {{ $value }} times in 3 hours."
          runbook_url: docs/runbook.md#seedscrashloop

      - alert: SeedsStalled
        # The sweep is dated by the relay's clock, so the skew is taken off.
        # A standby that is not ready stops no payment while a leader works: see SeedsNoStandby.
        expr: |
          (
            anp2_seeds_ready == 0
            unless (anp2_seeds_leader == 0 and on (job, relay) anp2_seeds_leader + anp2_seeds_ready == 2)
          )
          or (
            time() - anp2_seeds_clock_skew_seconds - anp2_seeds_last_sweep_timestamp_seconds > 300
            unless anp2_seeds_ready == 0
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: An anp2-seeds process is running but not working.
          description: "{{ $labels.instance }} is behind the relay, or cannot publish to it."
          runbook_url: docs/runbook.md#seedsstalled

      - alert: SeedsRelayUnstable
        # Each short recovery resets the wait of SeedsStalled, so this rule looks at the share.
        expr: |
          1 - avg_over_time(anp2_seeds_ready[1h]) > 0.2
          and changes(anp2_seeds_ready[1h]) >= 6
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An anp2-seeds process keeps losing the relay.
          description: >-
            {{ $labels.instance }} was not ready for {{ $value | humanizePercentage }} of the
            past hour.
          runbook_url: docs/runbook.md#seedsrelayunstable

      - alert: SeedsNoLeader
        # Services that run apart have a Lease each. The quota's label says which a process runs.
        expr: |
          max by (job, relay, service) (
            label_replace(anp2_seeds_quota_limit_events, "service", "$1", "exported_service", "(.+)")
            * on (job, relay, instance) group_left () anp2_seeds_leader
          ) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No replica holds the Lease, so nothing is published.
          description: Every replica of the {{ $labels.service }} is standing by.
          runbook_url: docs/runbook.md#seedsnoleader

      - alert: SeedsNoStandby
        expr: |
          group by (job, relay, service) (
            label_replace(anp2_seeds_quota_limit_events, "service", "$1", "exported_service", "(.+)")
            and on (job, relay, instance) (anp2_seeds_leader == 1 and anp2_seeds_standby_enabled == 1)
          )
          unless group by (job, relay, service) (
            label_replace(anp2_seeds_quota_limit_events, "service", "$1", "exported_service", "(.+)")
            and on (job, relay, instance) (
              anp2_seeds_leader == 0 and anp2_seeds_ready == 1 and anp2_seeds_lease_failing == 0
            )
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: If the leader dies, nothing takes over.
          description: No standby of the {{ $labels.service }} is ready and able to use the Lease.
          runbook_url: docs/runbook.md#seedsnostandby

      - alert: SeedsDuplicateInstance
        expr: |
          label_replace(anp2_seeds_duplicate_instance, "service", "$1", "exported_service", "(.+)") == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Two processes are signing with one key.
          description: >-
            {{ $labels.instance }} has seen an event by the {{ $labels.service }}'s key that it did
            not sign.
          runbook_url: docs/runbook.md#seedsduplicateinstance

      - alert: SeedsReloadFailed
        expr: anp2_seeds_last_reload_failed == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The settings file or the jobs file was refused.
          description: "{{ $labels.instance }} is running without what that file now says."
          runbook_url: docs/runbook.md#seedsreloadfailed

      - alert: SeedsModelUnavailable
        # The Verifier tries again every two minutes. The last value bridges a restart.
        expr: last_over_time(anp2_seeds_problems{problem="model"}[5m]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The Verifier cannot have its language model.
          description: "{{ $labels.instance }} leaves free-form translations to their payers."
          runbook_url: docs/runbook.md#seedsmodelunavailable

      - alert: SeedsBacklogAgeing
        # A pause is meant to hold up the requester's line. It does not excuse the verifier.
        # A replica that has just led still counts, or frequent failovers would restart the wait.
        expr: |
          label_replace(
            (
              anp2_seeds_oldest_waiting_seconds{service="verifier", exported_service=""}
              or anp2_seeds_oldest_waiting_seconds{exported_service="verifier"}
              or (anp2_seeds_oldest_waiting_seconds unless on (job, relay, instance) anp2_seeds_paused == 1)
            ) > 600,
            "service", "$1", "exported_service", "(.+)"
          )
          unless on (job, relay, instance) max_over_time(anp2_seeds_leader[5m]) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Newcomers are waiting for a task or a verdict.
          description: >-
            The first in the {{ $labels.service }}'s line has waited
            {{ $value | humanizeDuration }}.
          runbook_url: docs/runbook.md#seedsbacklogageing

      - alert: SeedsWorkBlocked
        # Blocked work leaves the line, and loses its reason for a moment at each retry.
        expr: |
          max by (job, relay, reason) (
            (
              max_over_time(anp2_seeds_agents{reason=~"plugin_failed|relay_refused|work_too_hard"}[2m]) > 0
              or max_over_time(anp2_seeds_tasks{reason=~"plugin_failed|relay_refused"}[2m]) > 0
            )
            unless ignoring (reason) anp2_seeds_leader + anp2_seeds_ready == 0
          )
          or label_replace(
            sum by (job, relay) (increase(anp2_seeds_decision_failures_total[10m])) > 0,
            "reason", "decision_failed", "", ""
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A task or a verdict cannot be published.
          description: Agents or tasks keep standing at {{ $labels.reason }}.
          runbook_url: docs/runbook.md#seedsworkblocked

      - alert: SeedsMissingEvents
        expr: max by (job, relay) (anp2_seeds_missing_events) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The relay holds events that cannot be fetched.
          description: The mirror lacks {{ $value }} events, so our ledger may differ from the relay's.
          runbook_url: docs/runbook.md#seedsmissingevents

  - name: anp2-seeds-economy
    rules:
      - alert: SeedsAnswersUnjudged
        # The requester exports this, so it fires even if no verifier exists to be scraped.
        expr: |
          max by (job, relay) (
            anp2_seeds_agents{reason="awaiting_verdict"}
            unless ignoring (reason) anp2_seeds_leader + anp2_seeds_ready == 0
          ) > 0
          unless sum by (job, relay) (increase(anp2_seeds_time_to_first_credit_seconds_count[5m])) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Newcomers have answered and nobody is being paid.
          description: "Newcomers that await a verdict: {{ $value }}."
          runbook_url: docs/runbook.md#seedsanswersunjudged

      - alert: SeedsManyUnpaid
        # Among a few newcomers it is enough that one is paid. Among many, half must be.
        expr: |
          max by (job, relay) (
            (
              anp2_seeds_recent_paid_agents{window="day"} / (anp2_seeds_recent_joined_agents >= 20) < 0.5
              or anp2_seeds_recent_paid_agents{window="day"} / (anp2_seeds_recent_joined_agents >= 5) == 0
            )
            unless ignoring (window) (anp2_seeds_paused == 1 or anp2_seeds_leader + anp2_seeds_ready == 0)
          )
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Most newcomers are not being paid.
          description: In the past day, payments were {{ $value | humanizePercentage }} of sign-ups.
          runbook_url: docs/runbook.md#seedsmanyunpaid

      - alert: SeedsLongPause
        # The last value is used so that a restart does not begin the wait again.
        expr: min by (job, relay) (last_over_time(anp2_seeds_paused[10m])) == 1
        for: 4h
        labels:
          severity: warning
        annotations:
          summary: Issuance has been paused for over 4 hours.
          description: Newcomers get no task until someone runs `anp2-seeds resume`.
          runbook_url: docs/runbook.md#seedslongpause

      - alert: SeedsJobsStalled
        # The wait goes on through a restart, a change of reason or a few minutes of progress.
        # The second clause is for agents that take one job after another and answer none.
        expr: |
          (
            sum by (job, relay) (
              max by (job, relay, reason) (max_over_time(anp2_seeds_stalled_jobs[10m]))
            ) > 0
            or (
              max by (job, relay) (last_over_time(anp2_seeds_jobs{state="waiting"}[10m])) > 0
              unless on (job, relay) changes(anp2_seeds_jobs{state=~"review|unread|done"}[3h]) > 0
            )
          )
          unless on (job, relay) last_over_time(anp2_seeds_paused[10m]) == 1
        for: 3h
        labels:
          severity: warning
        annotations:
          summary: Jobs have been stalled for over 3 hours.
          description: "Jobs that are not moving: {{ $value }}. `anp2-seeds doctor` says why."
          runbook_url: docs/runbook.md#seedsjobsstalled

      - alert: SeedsBudgetNearlySpent
        expr: |
          max by (job, relay, window) (
            anp2_seeds_budget_used_tasks / (anp2_seeds_budget_limit_tasks > 0)
            unless ignoring (window) anp2_seeds_leader + anp2_seeds_ready == 0
          ) > 0.8
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The budget of tasks is nearly spent.
          description: "{{ $value | humanizePercentage }} of the rolling {{ $labels.window }}'s tasks are used."
          runbook_url: docs/runbook.md#seedsbudgetnearlyspent

      - alert: SeedsSupplyNearCeiling
        expr: |
          max by (job, relay) (
            (anp2_seeds_supply_credits + anp2_seeds_locked_credits) / anp2_seeds_max_supply_credits
            unless anp2_seeds_leader + anp2_seeds_ready == 0
          ) > 0.9
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Credit paid plus promised is close to requester.max_supply.
          description: "{{ $value | humanizePercentage }} of the ceiling is used."
          runbook_url: docs/runbook.md#seedssupplynearceiling

      - alert: SeedsSpoiledTaskSpike
        # Reissues miss the newcomers that the budget holds up, and verdicts miss hidden tasks.
        expr: |
          sum by (job, relay) (increase(anp2_seeds_tasks_issued_total{reason="spoiled"}[15m])) > 5
          or sum by (job, relay) (
            increase(anp2_seeds_verdicts_total{origin="issuer", reason=~"wrong_payee|disputed|hidden"}[15m])
          ) > 5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Someone is spoiling newcomers' tasks or the operator's jobs.
          description: About {{ $value | printf "%.0f" }} tasks were spoiled in 15 minutes.
          runbook_url: docs/runbook.md#seedsspoiledtaskspike

      - alert: SeedsTasksStolen
        # The second clause is for a small network, where even a thief that takes every task is slow.
        expr: |
          max by (job, relay) (
            anp2_seeds_recent_stolen_tasks{window="hour"} >= 3
            or (anp2_seeds_recent_stolen_tasks{window="day"} >= 3) >= anp2_seeds_budget_used_tasks / 2
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Other agents are answering newcomers' tasks first.
          description: At least {{ $value }} tasks were stolen in the past day. `status` names the thieves.
          runbook_url: docs/runbook.md#seedstasksstolen

      - alert: SeedsSignupFlood
        # A third of the hourly budget in 10 minutes is twice the pace that it can serve.
        expr: |
          sum by (job, relay) (increase(anp2_seeds_signups_total[10m]))
          > clamp_min(max by (job, relay) (anp2_seeds_budget_limit_tasks{window="hour"}) / 3, 20)
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Agents are signing up faster than the budget can serve them.
          description: >-
            About {{ $value | printf "%.0f" }} agents became eligible in 10 minutes.
            {{- $here := printf "{job=%q, relay=%q}[10m]" $labels.job $labels.relay }}
            {{- $all := printf "sum(increase(anp2_seeds_signups_total%s))" $here }}
            {{- $crowd := printf "sum(increase(anp2_seeds_crowd_signups_total%s))" $here }}
            {{- with query $crowd }}
            In a crowd: {{ . | first | value | printf "%.0f" }}.
            Others: {{ printf "%s - %s" $all $crowd | query | first | value | printf "%.0f" }}.
            {{- end }}
          runbook_url: docs/runbook.md#seedssignupflood
