image: web:1
greeting: hello
host: shop.example.com
networkPolicy:
  enabled: true
  allowExternal: false
alsoBind:
  kind: ServiceAccount
  name: default
