apiVersion: apps/v1
kind: Deployment
metadata:
  name: puna
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: puna}
  # An extra pod would wait for ever where no card is spare, so an old one goes first. That needs two replicas or more.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  # The new pod also waits for the old one to give up its card.
  progressDeadlineSeconds: 4500
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: puna
          # Undoes the base's choice of image, so that this folder's applies.
          image: puna
          resources:
            limits: {memory: 32Gi, nvidia.com/gpu: "1"}
