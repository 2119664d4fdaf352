apiVersion: platform.example.com/v1
kind: App
metadata:
  name: shop
spec:
  composition: app-with-database
  size: small
