<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.reelhouse</groupId>
    <artifactId>reelhouse</artifactId>
    <version>0.1.0</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>
  <artifactId>reelhouse-video</artifactId>
  <description>Encoded video: keyframes, MP4 files and clips that Rerun plays</description>

  <dependencies>
    <dependency>
      <groupId>dev.reelhouse</groupId>
      <artifactId>reelhouse-common</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>dev.reelhouse</groupId>
      <artifactId>reelhouse-storage</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.mp4parser</groupId>
      <artifactId>isoparser</artifactId>
      <version>1.9.56</version>
    </dependency>
  </dependencies>
</project>
