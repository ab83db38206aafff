# The built-in defaults. This file is compiled into the binary:
# to change a value, set the key in storm.yaml. JVMs take their other defaults from jstorm-core.

## Folders
storm.local.dir: "jstorm-local"
jstorm.log.dir: null # <home>/logs
blobstore.dir: null # storm.local.dir
storm.cluster.mode: "distributed"

## ZooKeeper
storm.zookeeper.servers: ["localhost"]
storm.zookeeper.port: 2181
storm.zookeeper.root: null # /storm, or /jstorm when only that holds a cluster
storm.zookeeper.session.timeout: 20000 # ms
storm.zookeeper.connection.timeout: 15000 # ms
storm.zookeeper.auth.scheme: null # digest
storm.zookeeper.auth.payload: null # "user:password", or set the next two
storm.zookeeper.auth.user: null
storm.zookeeper.auth.password: null

## Addresses
storm.local.hostname: null # the address given to others; what the host name resolves to
storm.bind.address: null # every interface, or only the advertised address if that is loopback
storm.allowed.networks: null # who may connect; loopback and the private ranges

## HTTP and logs
storm.http.allowed.hosts: null # further names of this host, such as "*.example.org"
supervisor.deamon.logview.encoding: "utf-8"
log.page.size: 131072
max.match.per.log.search: 10
logviewer.cleanup.age.mins: 10080 # 0 keeps logs for ever

## Java
storm.java.home: null # the java on PATH, then $JAVA_HOME
jstorm.api.path: null # the jstorm-core jar or its folder; $JSTORM_HOME
java.library.path: "/usr/local/lib:/opt/local/lib:/usr/lib"

## Nimbus
nimbus.thrift.port: 8627
nimbus.thrift.max_buffer_size: 16384000
nimbus.deamon.logview.port: 8621
nimbus.hostname: null
nimbus.use.ip: true
nimbus.monitor.freq.secs: 10
nimbus.task.launch.secs: 240
nimbus.task.timeout.secs: 240
nimbus.supervisor.timeout.secs: 180
nimbus.cleanup.inbox.freq.secs: 600
nimbus.inbox.jar.expiration.secs: 3600
nimbus.file.copy.expiration.secs: 120
nimbus.groupfile.path: null
jstorm.reserve.workers: 0
topology.min.replication.count: 1
topology.max.replication.wait.time.sec: 60

## Supervisor
supervisor.slots.ports: null # as many as cores and memory allow, from the base up
supervisor.slots.ports.base: 6900
supervisor.slots.port.cpu.weight: 1.2
supervisor.slots.port.mem.weight: 0.8
supervisor.enable.auto.adjust.slots: false
storm.machine.resource.reserve.mem: 1073741824
storm.machine.resource.reserve.cpu.percent: 30
supervisor.deamon.logview.port: 8622
supervisor.hostname: null
supervisor.use.ip: true
supervisor.heartbeat.frequency.secs: 60
supervisor.monitor.frequency.secs: 10
supervisor.worker.start.timeout.secs: 120
supervisor.worker.timeout.secs: 240
supervisor.native.worker.timeout.secs: 20 # supervisor.worker.timeout.secs, if you set that
supervisor.enable.cgroup: false
supervisor.cgroup.basedir: "/cgroup/cpu"
supervisor.cgroup.rootdir: "jstorm"
supervisor.enable.check: false
supervisor.frequency.check.secs: 60
storm.health.check.timeout.ms: 5000
storm.machine.resource.panic.check.dir: null
storm.machine.resource.error.check.dir: null
storm.machine.resource.warning.check.dir: null
container.heartbeat.frequence: 10
container.heartbeat.timeout.seconds: 240

## Workers
worker.memory.size: 2147483648
worker.memory.min.size: null
worker.memory.upper.limit: null # bytes, under cgroup v2; 1.5 x the heap plus 256 MiB
worker.cpu.core.upper.limit: 3
worker.cpu.slot.num: 1
worker.heartbeat.frequency.secs: 2
worker.stop.without.supervisor: false
worker.redirect.output: false
java.sandbox.enable: false
worker.external: ""
task.cleanup.timeout.sec: 10

## Topologies, each of which may override these
topology.workers: 1
topology.acker.executors: null # one
topology.max.task.parallelism: null
topology.master.single.worker: null # from 10 workers up
topology.master.worker.memory.size: null
topology.message.timeout.secs: 30
topology.max.spout.pending: null
topology.tick.tuple.freq.secs: null
topology.debug: false
topology.worker.childopts: null
topology.classpath: null
topology.enable.classloader: false
spout.delay.run: 30
task.batch.tuple: true
spout.single.thread: false
topology.subprocess.timeout.secs: null # supervisor.worker.timeout.secs
topology.shellbolt.max.pending: 100
topology.shellspout.activation: null # true in a topology file
topology.environment: null

## DRPC
drpc.servers: ["localhost"]
drpc.port: 4772
drpc.invocations.port: 4773
drpc.worker.threads: 64 # with the next, how many requests may be open
drpc.queue.size: 128
drpc.max_buffer_size: 31457280
drpc.request.timeout.secs: 600
