# One sweep on a Ray cluster that lasts as long. Needs KubeRay 1.6 or later, and first:
#   kubectl create secret generic mtjudge-keys --from-env-file=.env
#   kubectl create configmap mtjudge-sweep --from-file=sweep.yaml
# Put your own build of infra/Dockerfile in `image`.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: mtjudge-results
spec:
  # Only the head mounts it. Prefer a block volume: DuckDB relies on file locks.
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: mtjudge
spec:
  entrypoint: >-
    mtjudge run /sweep/sweep.yaml --db /data/results.duckdb
    --ray-address 127.0.0.1:6379 --workers 3
  # A second try resumes from the volume, and pays only for what is missing.
  backoffLimit: 1
  shutdownAfterJobFinishes: true
  # The head stays for an hour, for `kubectl exec` and `kubectl cp`.
  ttlSecondsAfterFinished: 3600
  rayClusterSpec:
    rayVersion: "2.61.0"
    # KubeRay makes a token and gives it to every pod. API keys pass through Ray.
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: &start
        object-store-memory: "200000000"
      template:
        metadata:
          # A sweep outlives a worker, but not its driver.
          annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
        spec:
          automountServiceAccountToken: false
          securityContext: &pod-security
            runAsNonRoot: true
            fsGroup: 1000
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: head
              image: &image registry.example/mtjudge:0.1.0
              securityContext: &container-security
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              envFrom:
                - secretRef: {name: mtjudge-keys}
              env:
                # Public benches are then fetched once, not by every job.
                - {name: XDG_CACHE_HOME, value: /data/cache}
                # How long `ray job stop` lets calls in flight finish. Ray's default is 3 s.
                - {name: RAY_JOB_STOP_WAIT_TIME_S, value: "1800"}
              resources:
                requests: {cpu: "2", memory: 4Gi}
                limits: {memory: 4Gi}
              volumeMounts:
                - {name: results, mountPath: /data}
                - {name: sweep, mountPath: /sweep, readOnly: true}
          volumes:
            - name: results
              persistentVolumeClaim: {claimName: mtjudge-results}
            - name: sweep
              configMap: {name: mtjudge-sweep}
    workerGroupSpecs:
      - groupName: workers
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: *start
        template:
          spec:
            automountServiceAccountToken: false
            securityContext: *pod-security
            containers:
              - name: worker
                image: *image
                securityContext: *container-security
                resources:
                  requests: {cpu: "1", memory: 2Gi}
                  limits: {memory: 2Gi}
