# kubectl apply -k packaging/kubernetes/gpu
# These manifests have not been run on a cluster. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - path: replicas.yaml
images:
  - name: puna
    newName: registry.example.com/puna
    newTag: gpu
