# Data and results, shared by every pod. Name a storageClassName that offers ReadWriteMany.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: raystab
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
