# Prometheus rules. Targets need the labels namespace, pod, query_cluster and role: see docs/configuration/monitoring.md.
# A rule on a cluster drops the label pod, so that a change of leader neither doubles nor restarts its alert.
groups:
  - name: nunatak-clusters
    rules:
      - alert: NunatakClusterNotReady
        expr: max by (namespace, query_cluster) (nunatak_operator_cluster_condition{condition="Ready"}) == 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.query_cluster }} is not ready.'
          action: Read the conditions and Events in `kubectl describe querycluster`, then those of the pods that they name.

      - alert: NunatakNoLeader
        expr: |
          count by (namespace, query_cluster) (up{role="coordinator", query_cluster!=""})
          unless max by (namespace, query_cluster) (nunatak_leader) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No coordinator of {{ $labels.namespace }}/{{ $labels.query_cluster }} is seen to lead.
          action: Check that NATS has a quorum, and that the coordinators run, reach it and can be scraped.

      - alert: NunatakLakeUnreachable
        expr: max by (namespace, query_cluster) (nunatak_operator_cluster_condition{condition="LakeReachable"}) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.query_cluster }} cannot reach its lake.'
          action: Read the `LakeReachable` condition, then check the store's endpoint, its keys and the network path.

      # Every other code is about the query, its data or its user. The floor keeps one failure on a quiet cluster out.
      - alert: NunatakQueriesFailing
        expr: |
          (sum by (namespace, query_cluster) (increase(nunatak_queries_total{code=~"INTERNAL|UNAVAILABLE"}[10m])) >= 3)
          / sum by (namespace, query_cluster) (increase(nunatak_queries_total[10m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Over 5% of the queries of {{ $labels.namespace }}/{{ $labels.query_cluster }} fail through no fault of theirs.
          action: Read the errors in `system.queries`, and look for pods that restart and stores that are down.

      - alert: NunatakQueueWaiting
        expr: sum by (namespace, query_cluster, reservation) (nunatak_reservation_queries_queued) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The queue of the reservation {{ $labels.reservation }} in {{ $labels.namespace }}/{{ $labels.query_cluster }} does not empty.
          action: Add slots, or find the queries that hold them in `system.queries` and cancel those.

      - alert: NunatakPoolAtMaximum
        expr: |
          sum by (namespace, query_cluster, pool) (nunatak_pool_tasks_queued) > 0
          and max by (namespace, query_cluster, pool) (nunatak_operator_pool_slots{state="ready"})
          >= max by (namespace, query_cluster, pool) (nunatak_operator_pool_slots{state="max"})
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The pool {{ $labels.pool }} of {{ $labels.namespace }}/{{ $labels.query_cluster }} has all the slots it may, and tasks wait.
          action: Raise the pool's `autoscaling.maxSlots`, or its `slots` if it does not autoscale.

      - alert: NunatakSlotsMissing
        expr: |
          max by (namespace, query_cluster, pool) (nunatak_operator_pool_slots{state="wanted"})
          - max by (namespace, query_cluster, pool) (nunatak_operator_pool_slots{state="ready"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The pool {{ $labels.pool }} of {{ $labels.namespace }}/{{ $labels.query_cluster }} has fewer slots than it wants.
          action: Describe the leaf pods that are not ready, and look for a lack of nodes or quota, or for crashes.

      - alert: NunatakShuffleDiskFilling
        expr: |
          max by (namespace, query_cluster, pod) (nunatak_shuffle_disk_free_bytes / nunatak_shuffle_disk_size_bytes) < 0.1
          and sum by (namespace, query_cluster, pod) (rate(nunatak_shuffle_written_bytes_total[15m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The disk of {{ $labels.namespace }}/{{ $labels.pod }} is over 90% full.
          action: Add shuffle replicas or give them more disk, or cancel the query that shuffles the most.

      - alert: NunatakCacheDiskFaults
        expr: |
          sum by (namespace, query_cluster, pod) (
            increase(nunatak_cache_read_errors_total[15m])
            + increase(nunatak_cache_write_errors_total[15m])
            + increase(nunatak_cache_corrupt_blocks_total[15m])
          ) > 0
        labels: { severity: warning }
        annotations:
          summary: The disk of {{ $labels.namespace }}/{{ $labels.pod }} fails or returns corrupt blocks.
          action: Check whether the volume is full, and if faults go on, replace it. It holds only copies.

  - name: nunatak-operator
    rules:
      - alert: NunatakOperatorDown
        expr: max by (namespace) (nunatak_operator_leader) == 0 or absent(nunatak_operator_leader)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No Nunatak operator is seen to lead, so clusters are not scaled, woken or repaired.
          action: Check that the operator's pods run and can be scraped, and read their logs for errors on the Lease.

      # A pass that is blocked waits for the user, and is no fault of the operator.
      - alert: NunatakOperatorFailing
        expr: |
          sum by (namespace) (increase(nunatak_operator_reconciles_total{outcome="error"}[10m])) > 0
          or sum by (namespace) (increase(nunatak_operator_watch_errors_total[10m])) > 5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The Nunatak operator in {{ $labels.namespace }} keeps failing to reconcile or to watch.
          action: Read the operator's log for what the Kubernetes API refuses, and check its RBAC, quotas and webhooks.
