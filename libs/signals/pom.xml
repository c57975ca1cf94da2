<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.reelhouse</groupId>
    <artifactId>reelhouse</artifactId>
    <version>0.1.0</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>
  <artifactId>reelhouse-signals</artifactId>
  <description>Summaries of numeric columns, and the searches and statistics that they speed up</description>

  <dependencies>
    <dependency>
      <groupId>dev.reelhouse</groupId>
      <artifactId>reelhouse-rrd</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>dev.reelhouse</groupId>
      <artifactId>reelhouse-filter</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.datasketches</groupId>
      <artifactId>datasketches-java</artifactId>
      <version>9.0.0</version>
    </dependency>
  </dependencies>
</project>
