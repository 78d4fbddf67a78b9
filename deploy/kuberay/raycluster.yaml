# The operator makes the token and keeps it in a Secret named after the cluster.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: raystab
spec:
  rayVersion: "2.61.0"
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  autoscalerOptions: {version: v2, idleTimeoutSeconds: 120}
  headGroupSpec:
    serviceType: ClusterIP
    # The head runs drivers and pool actors, and no trials.
    rayStartParams: {num-cpus: "0"}
    template:
      spec:
        restartPolicy: Never
        securityContext: {fsGroup: 1000}
        containers:
          - name: head
            image: raystab:cpu
            env:
              - {name: RAYSTAB_HOME, value: /shared/results}
              - name: MLFLOW_TRACKING_URI
                valueFrom:
                  secretKeyRef: {name: raystab-mlflow, key: uri}
            resources:
              requests: {cpu: "4", memory: 16Gi}
              limits: {cpu: "4", memory: 16Gi}
            volumeMounts:
              - {name: shared, mountPath: /shared}
        volumes:
          - name: shared
            persistentVolumeClaim: {claimName: raystab}
  workerGroupSpecs:
    # For the learners that use no GPU, the default among them.
    - groupName: cpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          restartPolicy: Never
          securityContext: {fsGroup: 1000}
          containers:
            - name: worker
              image: raystab:cpu
              resources:
                requests: {cpu: "4", memory: 16Gi}
                limits: {cpu: "4", memory: 16Gi}
              volumeMounts:
                - {name: shared, mountPath: /shared}
          volumes:
            - name: shared
              persistentVolumeClaim: {claimName: raystab}
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          restartPolicy: Never
          securityContext: {fsGroup: 1000}
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: worker
              image: raystab:cuda
              resources:
                requests: {cpu: "4", memory: 16Gi}
                limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: 1}
              volumeMounts:
                - {name: shared, mountPath: /shared}
          volumes:
            - name: shared
              persistentVolumeClaim: {claimName: raystab}
