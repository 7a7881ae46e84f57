apiVersion: v1
kind: Service
metadata: { name: prefect-server }
spec:
  selector: { app: prefect-server }
  ports: [{ port: 4200 }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: prefect-server }
spec:
  strategy: { type: Recreate }
  selector: { matchLabels: { app: prefect-server } }
  template:
    metadata: { labels: { app: prefect-server } }
    spec:
      enableServiceLinks: false # they would set PREFECT_SERVER_* variables
      containers:
        - name: server
          image: patchyard
          args: [patchyard, server, --host, 0.0.0.0, --store-root, $(STORE_ROOT)]
          envFrom: [{ configMapRef: { name: places } }, { secretRef: { name: s3 } }]
          env:
            - { name: PREFECT_SERVER_DATABASE_DRIVER, value: postgresql+asyncpg }
            - { name: PREFECT_SERVER_DATABASE_HOST, value: postgres }
            - { name: PREFECT_SERVER_DATABASE_NAME, value: prefect }
            - { name: PREFECT_SERVER_DATABASE_USER, value: prefect }
            - name: PREFECT_SERVER_DATABASE_PASSWORD
              valueFrom: { secretKeyRef: { name: prefect, key: database } }
            - name: PREFECT_SERVER_API_AUTH_STRING
              valueFrom: { secretKeyRef: { name: prefect, key: auth } }
          readinessProbe: { httpGet: { path: /api/health, port: 4200 } }
          resources: { requests: { cpu: 500m, memory: 1Gi } }
          volumeMounts: [{ name: data, mountPath: /data, readOnly: true }]
      volumes: [{ name: data, persistentVolumeClaim: { claimName: data } }]
