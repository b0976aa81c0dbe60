# Each runbook_url is relative to the repository. Prefix it with the address of your copy.
groups:
  - name: anp2-seeds-health
    rules:
      - alert: SeedsDown
        expr: up{job="anp2-seeds"} == 0 or absent(up{job="anp2-seeds"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: An anp2-seeds process is down.
          description: Prometheus cannot scrape {{ or $labels.instance "any process" }}.
          runbook_url: docs/runbook.md#seedsdown

      - alert: SeedsStalled
        # The sweep is dated by the relay's clock, so the skew is taken off.
        expr: |
          anp2_seeds_ready == 0
          or time() - anp2_seeds_clock_skew_seconds - anp2_seeds_last_sweep_timestamp_seconds > 300
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: An anp2-seeds process is running but not working.
          description: "{{ $labels.instance }} is behind the relay, or cannot publish to it."
          runbook_url: docs/runbook.md#seedsstalled

      - alert: SeedsDuplicateInstance
        expr: anp2_seeds_duplicate_instance == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Two processes are signing with one key.
          description: >-
            {{ $labels.instance }} has seen an event by the {{ $labels.service }}'s key that it did
            not sign.
          runbook_url: docs/runbook.md#seedsduplicateinstance

      - alert: SeedsBacklogAgeing
        # A pause is meant to hold up the requester's line. It does not excuse the verifier.
        expr: |
          anp2_seeds_oldest_waiting_seconds{service="verifier"} > 600
          or (
            anp2_seeds_oldest_waiting_seconds{service="requester"} > 600
            unless on (job, instance) anp2_seeds_paused == 1
          )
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
          max by (job, reason) (
            max_over_time(anp2_seeds_agents{reason=~"plugin_failed|relay_refused|work_too_hard"}[2m]) > 0
            or max_over_time(anp2_seeds_tasks{reason=~"plugin_failed|relay_refused"}[2m]) > 0
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A task or a verdict cannot be published.
          description: Agents or tasks keep standing at {{ $labels.reason }}.
          runbook_url: docs/runbook.md#seedsworkblocked

      - alert: SeedsMissingEvents
        expr: max by (job) (anp2_seeds_missing_events) > 0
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
        # Seen from the requester, so it also fires when no verifier exists to be scraped.
        expr: |
          max by (job) (anp2_seeds_agents{reason="awaiting_verdict"}) > 0
          unless sum by (job) (increase(anp2_seeds_time_to_first_credit_seconds_count[5m])) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Newcomers have answered and nobody is being paid.
          description: "Newcomers that await a verdict: {{ $value }}."
          runbook_url: docs/runbook.md#seedsanswersunjudged

      - alert: SeedsManyUnpaid
        expr: |
          sum by (job) (increase(anp2_seeds_time_to_first_credit_seconds_count[6h]))
          / (sum by (job) (increase(anp2_seeds_tasks_issued_total{reason="first_task"}[6h])) >= 20)
          < 0.5
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Most newcomers who get a task are not paid.
          description: In 6 hours, payments were {{ $value | humanizePercentage }} of first tasks.
          runbook_url: docs/runbook.md#seedsmanyunpaid

      - alert: SeedsBudgetNearlySpent
        expr: |
          max by (job, window) (anp2_seeds_budget_used_tasks / (anp2_seeds_budget_limit_tasks > 0))
          > 0.8
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The budget of tasks is nearly spent.
          description: "{{ $value | humanizePercentage }} of the rolling {{ $labels.window }}'s tasks are used."
          runbook_url: docs/runbook.md#seedsbudgetnearlyspent

      - alert: SeedsSupplyNearCeiling
        expr: |
          max by (job) (
            (anp2_seeds_supply_credits + anp2_seeds_locked_credits) / anp2_seeds_max_supply_credits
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
          sum by (job) (increase(anp2_seeds_tasks_issued_total{reason="spoiled"}[15m])) > 5
          or sum by (job) (
            increase(anp2_seeds_verdicts_total{origin="issuer", reason=~"wrong_payee|disputed|hidden"}[15m])
          ) > 5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Someone is spoiling newcomers' tasks.
          description: About {{ $value | printf "%.0f" }} tasks were spoiled in 15 minutes.
          runbook_url: docs/runbook.md#seedsspoiledtaskspike

      - alert: SeedsSignupFlood
        # A third of the hourly budget in 10 minutes is twice the pace that it can serve.
        expr: |
          sum by (job) (increase(anp2_seeds_signups_total[10m]))
          > clamp_min(max by (job) (anp2_seeds_budget_limit_tasks{window="hour"}) / 3, 20)
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Agents are signing up faster than the budget can serve them.
          description: About {{ $value | printf "%.0f" }} agents became eligible in 10 minutes.
          runbook_url: docs/runbook.md#seedssignupflood
