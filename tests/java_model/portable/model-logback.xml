<configuration>
  <appender name="own" class="ch.qos.logback.core.FileAppender">
    <file>${jstorm.log.dir}/${topology.name}/own.log</file>
    <encoder><pattern>%p %c{0} %m%n</pattern></encoder>
  </appender>
  <root level="INFO"><appender-ref ref="own"/></root>
</configuration>
