apiVersion: compose.example.com/v1
kind: Definition
metadata:
  name: apps
spec:
  kind: App
---
apiVersion: compose.example.com/v1
kind: Composition
metadata:
  name: app-with-database
spec:
  resources:
    - name: db
      base: { apiVersion: cloud.example.com/v1, kind: Database }
      patches: [{ from: composite.spec.size, to: spec.size }]
      readyCondition: Ready
    - name: settings
      base: { apiVersion: v1, kind: ConfigMap }
      patches: [{ from: resources.db.status.endpoint, to: data.DATABASE_HOST }]
    - name: files
      base: { apiVersion: cloud.example.com/v1, kind: Bucket, spec: { versioned: true } }
