---
all:
  children:
    servers:
      hosts:
        server1: {address: 192.0.2.31}
        server2: {address: 192.0.2.32}
        server3: {address: 192.0.2.33}
    agents:
      hosts:
        agent1: {address: 192.0.2.41}
        agent2: {address: 192.0.2.42}
