# kubectl apply -k packaging/kubernetes/base
# These manifests have not been run on a cluster. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - replicas.yaml
  - proxy.yaml
images:
  - name: puna
    newName: registry.example.com/puna
    newTag: cpu
# A generated name changes with the contents, so an edit starts a rolling update.
configMapGenerator:
  - name: puna-settings
    literals:
      - LLAMA_ARG_MODEL=HuggingFaceTB/SmolLM2-135M-Instruct
      - LLAMA_ARG_ENDPOINT_METRICS=1
  - name: puna-proxy
    files:
      - haproxy.cfg
