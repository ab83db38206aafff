# Settings for this host. The manual's configuration.md lists the rest, and `jstorm check` examines
# this file.

storm.zookeeper.servers:
  - "localhost"
# storm.zookeeper.port: 2181

# Where in ZooKeeper the cluster lives. Two clusters on one ZooKeeper need different roots.
# storm.zookeeper.root: "/storm"

# Topology code and the daemons' state.
storm.local.dir: "%JSTORM_HOME%/data"

# One worker runs on each port. Unset, the number follows the host's cores and memory.
# supervisor.slots.ports: [6900, 6901, 6902, 6903]

# The heap of each worker's JVM, in bytes.
# worker.memory.size: 2147483648

# The JVM for workers and `jstorm jar`. Unset, it is the java on PATH.
# storm.java.home: "/usr/lib/jvm/java-8-openjdk-amd64"

# The address that other hosts use for this one, if its host name resolves to another.
# storm.local.hostname: "10.0.0.5"

# Whoever can connect can run code here. Unset, loopback and private addresses can.
# storm.allowed.networks: ["10.0.0.0/24"]

# The hosts that run `jstorm drpc`.
# drpc.servers: ["localhost"]
