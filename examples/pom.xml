<?xml version="1.0" encoding="UTF-8"?>
<!-- Builds the word-count example: mvn -f examples/pom.xml package -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId>
  <artifactId>word-count</artifactId>
  <version>1</version>
  <properties>
    <maven.compiler.source>8</maven.compiler.source>
    <maven.compiler.target>8</maven.compiler.target>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>
  <dependencies>
    <dependency>
      <groupId>com.alibaba.jstorm</groupId>
      <artifactId>jstorm-core</artifactId>
      <version>2.2.1</version>
    </dependency>
  </dependencies>
  <build>
    <sourceDirectory>word-count</sourceDirectory>
    <directory>../target/word-count</directory>
    <finalName>word-count</finalName>
  </build>
</project>
