package dev.reelhouse.cli.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URLEncoder;
import java.util.Objects;

/** The value of {@code --url}, in any of the forms that Rerun's clients and browsers take. */
public record ServerUrl(String host, int port, boolean tls) {
  static final String DEFAULT = "rerun+http://127.0.0.1:51234";

  static ServerUrl parse(String text) {
    try {
      URI uri = new URI(text).parseServerAuthority();
      boolean tls =
          switch (Objects.toString(uri.getScheme(), "")) {
            case "rerun", "rerun+https", "https" -> true;
            case "rerun+http", "http" -> false;
            default -> throw mistake(text);
          };
      if (uri.getHost() == null || uri.getPort() > 65535) {
        throw mistake(text);
      }
      int standardPort = tls ? 443 : 80;
      return new ServerUrl(uri.getHost(), uri.getPort() < 0 ? standardPort : uri.getPort(), tls);
    } catch (URISyntaxException e) {
      throw mistake(text);
    }
  }

  private static ReelhouseException mistake(String text) {
    return ReelhouseException.invalid(
        "--url must look like " + DEFAULT + ", but is '" + text + "'");
  }

  /** A link that the viewer opens. */
  public String entryLink(Tuid entryId) {
    return this + "/entry/" + entryId;
  }

  public String segmentLink(Tuid datasetId, String segmentId) {
    return this + "/dataset/" + datasetId + "?segment_id=" + URLEncoder.encode(segmentId, UTF_8);
  }

  /** After the {@code #}, the viewer does not read a plus sign as a space. */
  public String momentLink(Tuid datasetId, String segmentId, String timeline, Object time) {
    String name = URLEncoder.encode(timeline, UTF_8).replace("+", "%20");
    return segmentLink(datasetId, segmentId) + "#when=" + name + "@" + time;
  }

  @Override
  public String toString() {
    return (tls ? "rerun://" : "rerun+http://") + host + ":" + port;
  }
}
