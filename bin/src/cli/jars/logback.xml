<!-- Logging of the JVM that `jstorm jar` starts. submit/jar/output.rs reads the marked lines. -->
<configuration>
  <appender name="stderr" class="ch.qos.logback.core.ConsoleAppender">
    <target>System.err</target>
    <encoder><pattern>[%p %c] %m%n</pattern></encoder>
  </appender>
  <appender name="marked" class="ch.qos.logback.core.ConsoleAppender">
    <target>System.err</target>
    <encoder><pattern>[submitter %p] %replace(%m){'\s+', ' '}%n%nopex</pattern></encoder>
  </appender>
  <logger name="backtype.storm.StormSubmitter" additivity="false"><appender-ref ref="marked"/></logger>
  <logger name="backtype.storm.security.auth.ThriftClient" level="OFF"/>
  <logger name="backtype.storm.utils" level="WARN"/>
  <!-- It warns that our version is not its own. -->
  <logger name="backtype.storm.utils.NimbusClient" level="ERROR"/>
  <logger name="com.alibaba.jstorm" level="WARN"/>
  <logger name="shade.storm" level="OFF"/>
  <logger name="org.apache.zookeeper" level="OFF"/>
  <logger name="org.apache.curator" level="OFF"/>
  <root level="INFO"><appender-ref ref="stderr"/></root>
</configuration>
