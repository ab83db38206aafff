<configuration>
  <property name="file" value="${jstorm.log.dir}/${topology.name}/${logfile.name}"/>
  <appender name="file" class="ch.qos.logback.core.rolling.RollingFileAppender">
    <file>${file}</file>
    <rollingPolicy class="ch.qos.logback.core.rolling.FixedWindowRollingPolicy">
      <fileNamePattern>${file}.%i</fileNamePattern>
      <maxIndex>5</maxIndex>
    </rollingPolicy>
    <triggeringPolicy class="ch.qos.logback.core.rolling.SizeBasedTriggeringPolicy">
      <maxFileSize>100MB</maxFileSize>
    </triggeringPolicy>
    <encoder>
      <charset>UTF-8</charset>
      <pattern>%date %-5level [%thread] %logger{0}: %message%n</pattern>
    </encoder>
  </appender>
  <!-- In stock's worker these print the whole conf, secrets included. -->
  <logger name="com.alibaba.jstorm.daemon.worker.WorkerData" level="WARN"/>
  <logger name="backtype.storm.messaging.TransportFactory" level="WARN"/>
  <root level="INFO">
    <appender-ref ref="file"/>
  </root>
</configuration>
