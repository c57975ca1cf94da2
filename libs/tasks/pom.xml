<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.reelhouse</groupId>
    <artifactId>reelhouse</artifactId>
    <version>0.1.0</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>
  <artifactId>reelhouse-tasks</artifactId>
  <description>Long and recurring work, as tasks in PostgreSQL that any replica runs under a lease</description>

  <dependencies>
    <dependency>
      <groupId>dev.reelhouse</groupId>
      <artifactId>reelhouse-service</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.springframework</groupId>
      <artifactId>spring-jdbc</artifactId>
    </dependency>
  </dependencies>
</project>
