apiVersion: example.com/v1alpha2
kind: ApiExport
metadata:
  name: shop
spec:
  schemas:
    - name: orders
      storage: { crd: {} }
    - name: metrics
      storage: { virtual: { url: 'https://metrics.example.com' } }
    - name: carts
      storage: { crd: {} }
