apiVersion: apps/v1
kind: Deployment
metadata:
  name: puna
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: puna}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # The proxy finds replicas in DNS, whose answers may be 30 s old. It must know a new one before an old one goes.
  minReadySeconds: 40
  # Longer than the startup probe waits, or a long download would mark the update as failed.
  progressDeadlineSeconds: 3900
  template:
    metadata:
      labels: {app.kubernetes.io/name: puna}
    spec:
      # The pause before SIGTERM, then --stop-timeout, then time to exit.
      terminationGracePeriodSeconds: 660
      # As process 1, puna would ignore SIGTERM until its model has loaded, since it has no handler before that.
      shareProcessNamespace: true
      # Services must not add to the variables that puna reads: one named llama-arg would set LLAMA_ARG_PORT.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: puna}
      containers:
        - name: puna
          image: puna
          args: [--host, 0.0.0.0, --port, "8080", --stop-timeout, "600"]
          envFrom:
            - configMapRef: {name: puna-settings}
          env:
            # The user has no home in the image, and the caches of models and of GPU code go under it.
            - {name: HOME, value: /cache}
            # Not optional: a misspelt Secret must not open the server to the whole cluster.
            - name: LLAMA_API_KEY
              valueFrom:
                secretKeyRef: {name: puna, key: api-keys}
            - name: HF_TOKEN
              valueFrom:
                secretKeyRef: {name: puna, key: hf-token, optional: true}
          ports:
            - {name: http, containerPort: 8080}
          # /health needs no key, and answers 503 while the model downloads and loads, which may take an hour here.
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 720
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # Patient, because a restart costs the cache and every reply in progress.
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # SIGTERM closes the port at once, so it waits until the proxy has seen the replica leave DNS.
            preStop:
              sleep: {seconds: 40}
          # puna sizes its threads and its pool by the limits. Without them it would plan for the whole node.
          resources:
            limits: {cpu: "4", memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
# Headless, so that DNS lists each ready replica for the proxy. Clients use the Service puna.
apiVersion: v1
kind: Service
metadata:
  name: puna-replicas
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: puna}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: puna
spec:
  maxUnavailable: 1
  # A replica that cannot load its model must not hold up the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: puna}
