package dev.reelhouse.registry.mcap;

import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.yaml.snakeyaml.DumperOptions;
import org.yaml.snakeyaml.LoaderOptions;
import org.yaml.snakeyaml.Yaml;
import org.yaml.snakeyaml.constructor.SafeConstructor;
import org.yaml.snakeyaml.error.YAMLException;
import org.yaml.snakeyaml.representer.Representer;
import org.yaml.snakeyaml.resolver.Resolver;

/**
 * What Reelhouse uses of rosbag2's {@code metadata.yaml}.
 *
 * @param fileNames the parts of the bag
 * @param values the ROS distribution, and what {@code ros2 bag record --custom-data} was given
 */
record BagMetadata(List<String> fileNames, Map<String, String> values) {
  static final String FILE_NAME = "metadata.yaml";
  static final int MAX_BYTES = 3 << 20;

  /** The messages do not depend on it, so text that is cut off or not rosbag2's gives nothing. */
  static BagMetadata parse(String text) {
    Map<?, ?> bag;
    try {
      bag = textOnlyYaml().load(text) instanceof Map<?, ?> root ? root : Map.of();
    } catch (YAMLException e) {
      bag = Map.of();
    }
    if (bag.get("rosbag2_bagfile_information") instanceof Map<?, ?> inner) {
      bag = inner;
    }
    Map<String, String> values = new TreeMap<>();
    if (bag.get("ros_distro") instanceof String distro && !distro.isEmpty()) {
      values.put("ros_distro", distro);
    }
    if (bag.get("custom_data") instanceof Map<?, ?> custom) {
      custom.forEach(
          (key, value) -> {
            if (key instanceof String name && value instanceof String scalar) {
              values.put(name, scalar);
            }
          });
    }
    List<?> paths = bag.get("relative_file_paths") instanceof List<?> list ? list : List.of();
    return new BagMetadata(
        paths.stream()
            .filter(String.class::isInstance)
            .map(path -> path.toString().replaceFirst(".*/", ""))
            .toList(),
        values);
  }

  /** Keeps a value such as 007 or no as it was written. */
  private static Yaml textOnlyYaml() {
    var loading = new LoaderOptions();
    var dumping = new DumperOptions();
    var resolver =
        new Resolver() {
          @Override
          protected void addImplicitResolvers() {}
        };
    return new Yaml(
        new SafeConstructor(loading), new Representer(dumping), dumping, loading, resolver);
  }
}
