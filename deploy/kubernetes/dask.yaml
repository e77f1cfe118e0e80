apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata: { name: odscreen, namespace: odscreen }
spec:
  worker:
    replicas: 4
    spec:
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch }
      containers:
        - name: worker
          image: odscreen:0.1.0
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "1", --memory-limit, "0", --no-dashboard]
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 3Gi }
          volumeMounts:
            - { name: photos, mountPath: /photos, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - { name: photos, persistentVolumeClaim: { claimName: photos, readOnly: true } }
        - { name: data, persistentVolumeClaim: { claimName: data } }
  scheduler:
    spec:
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true }
      containers:
        - name: scheduler
          image: odscreen:0.1.0
          args: [dask, scheduler, --no-dashboard]
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          ports:
            - { name: tcp-comm, containerPort: 8786, protocol: TCP }
            - { name: http-dashboard, containerPort: 8787, protocol: TCP }
          readinessProbe:
            httpGet: { port: http-dashboard, path: /health }
    service:
      type: ClusterIP
      selector: { dask.org/cluster-name: odscreen, dask.org/component: scheduler }
      ports:
        - { name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP }
        - { name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP }
