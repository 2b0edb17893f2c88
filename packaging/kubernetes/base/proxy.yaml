# A Service can keep only a client's address on one replica, so HAProxy does it for a conversation.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: puna-proxy
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: puna-proxy}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # A proxy is ready only once a replica is.
  progressDeadlineSeconds: 3900
  template:
    metadata:
      labels: {app.kubernetes.io/name: puna-proxy}
    spec:
      # The image's stop signal is SIGUSR1, after which HAProxy finishes its requests. They get as long as on a replica.
      terminationGracePeriodSeconds: 660
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        # The image gives its user by name, which runAsNonRoot cannot check.
        runAsUser: 99
        runAsGroup: 99
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: puna-proxy}
      containers:
        - name: haproxy
          image: docker.io/library/haproxy:3.0
          args: [-f, /config/haproxy.cfg]
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            # In full, because HAProxy's resolver does not use the search domains.
            - {name: REPLICAS, value: "puna-replicas.$(NAMESPACE).svc.cluster.local:8080"}
          ports:
            - {name: http, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /ready, port: probes}
            periodSeconds: 5
          # Not /ready: a restart of the proxy brings no replica back.
          livenessProbe:
            httpGet: {path: /alive, port: probes}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Connections keep coming until every node has taken this pod out of the Service.
            preStop:
              sleep: {seconds: 15}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: puna-proxy}
---
apiVersion: v1
kind: Service
metadata:
  name: puna
spec:
  selector: {app.kubernetes.io/name: puna-proxy}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: puna-proxy
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: puna-proxy}
