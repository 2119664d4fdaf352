apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  greeting: hello
---
apiVersion: v1
kind: Secret
metadata:
  name: web
stringData:
  password: first
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - name: web
          image: nginx:1.29
          envFrom: [{ secretRef: { name: web } }]
          volumeMounts: [{ name: config, mountPath: /etc/web }]
      volumes:
        - name: config
          configMap: { name: web }
