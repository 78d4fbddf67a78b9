# One search on the cluster of raycluster.yaml. Applied again, it resumes from the same --out.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: raystab-demo
spec:
  clusterSelector: {ray.io/cluster: raystab}
  entrypoint: python /opt/raystab/jobs/run.py --config demo --set search.learner=deeplink --out demo
