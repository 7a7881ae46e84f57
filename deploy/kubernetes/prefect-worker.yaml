apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: data }
spec:
  accessModes: [ReadWriteMany]
  storageClassName: shared # kustomization.yaml names yours
  resources: { requests: { storage: 200Gi } }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: prefect-worker }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: dask-clusters }
rules:
  - apiGroups: [kubernetes.dask.org]
    resources: [daskclusters, daskworkergroups, daskworkergroups/scale, daskautoscalers]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods, pods/status, pods/log, services]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: dask-clusters }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: dask-clusters }
subjects: [{ kind: ServiceAccount, name: prefect-worker }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: prefect-worker }
spec:
  selector: { matchLabels: { app: prefect-worker } }
  template:
    metadata: { labels: { app: prefect-worker } }
    spec:
      serviceAccountName: prefect-worker
      enableServiceLinks: false
      initContainers:
        # fsGroup is not applied to most ReadWriteMany volumes. Some refuse chown too, and are
        # writable without it.
        - name: own-volume
          image: patchyard
          args: [sh, -c, "chown 1000 /data || true"]
          securityContext: { runAsUser: 0 }
          volumeMounts: [{ name: data, mountPath: /data }]
        # As the image's user, so that the pod does not look healthy while every run would fail.
        - name: check-volume
          image: patchyard
          args: [sh, -c, "touch /data/.writable && rm /data/.writable"]
          volumeMounts: [{ name: data, mountPath: /data }]
        # Repeated until the server answers.
        - name: deploy
          image: patchyard
          args: [patchyard, deploy, --store-root, $(STORE_ROOT), --cluster, /etc/patchyard/cluster.toml]
          envFrom: [{ configMapRef: { name: places } }]
          env:
            - { name: PREFECT_API_URL, value: "http://prefect-server:4200/api" }
            - name: PREFECT_API_AUTH_STRING
              valueFrom: { secretKeyRef: { name: prefect, key: auth } }
          volumeMounts: [{ name: cluster, mountPath: /etc/patchyard }]
      containers:
        - name: worker
          image: patchyard
          args: [prefect, worker, start, --pool, patchyard, --install-policy, never]
          env:
            - { name: PREFECT_API_URL, value: "http://prefect-server:4200/api" }
            - name: PREFECT_API_AUTH_STRING
              valueFrom: { secretKeyRef: { name: prefect, key: auth } }
          envFrom: [{ secretRef: { name: s3 } }]
          volumeMounts: [{ name: data, mountPath: /data }]
          resources: { requests: { cpu: "1", memory: 2Gi } }
      volumes:
        - { name: cluster, configMap: { name: cluster } }
        - { name: data, persistentVolumeClaim: { claimName: data } }
