---
all:
  children:
    controllers:
      hosts:
        dc01: {address: 192.0.2.21}
    members:
      hosts:
        app01: {address: 192.0.2.31}
        files01: {address: 192.0.2.32}
