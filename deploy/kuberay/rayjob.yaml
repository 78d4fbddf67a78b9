# One search on the cluster of raycluster.yaml. A RayJob runs once, so applying it again does
# nothing. To resume from the same --out: kubectl replace --force -f deploy/kuberay/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: raystab-demo
spec:
  clusterSelector: {ray.io/cluster: raystab}
  entrypoint: python /opt/raystab/jobs/run.py --config demo --set search.learner=deeplink --out demo
