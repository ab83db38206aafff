<configuration>
  <appender name="file" class="ch.qos.logback.core.FileAppender">
    <file>${jstorm.log.dir}/${topology.name:-.}/${logfile.name}</file>
    <encoder><pattern>[%p %d{HH:mm:ss.SSS} %c{0}] %m%n</pattern></encoder>
  </appender>
  <logger name="shade.storm" level="ERROR"/>
  <root level="INFO"><appender-ref ref="file"/></root>
</configuration>
