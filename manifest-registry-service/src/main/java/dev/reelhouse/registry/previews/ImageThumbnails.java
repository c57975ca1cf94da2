package dev.reelhouse.registry.previews;

import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.proto.thumbnails.CameraThumbnails;
import java.awt.image.BufferedImage;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.springframework.stereotype.Component;

/** The thumbnails of still images, which need no other program. */
@Component
final class ImageThumbnails extends ThumbnailDerivation {
  private static final String KIND = "thumbnails";
  private static final String ENCODED = "EncodedImage:blob";

  ImageThumbnails(MemoryBudget budget) {
    super(KIND, Set.of(ENCODED, "Image:buffer"), budget);
  }

  @Override
  public String kind() {
    return KIND;
  }

  @Override
  void addFrames(ComponentChunks pictures, CameraThumbnails.Builder camera) {
    ComponentChunks formats = pictures.sibling("Image:format");
    List<?> first = formats.firstCell();
    Map<?, ?> usual =
        !first.isEmpty() && first.getFirst() instanceof Map<?, ?> format ? format : Map.of();
    pickFrames(
        pictures,
        (chunk, row, picture) -> {
          try {
            BufferedImage image =
                pictures.component().equals(ENCODED)
                    ? Pictures.decode(copy(picture))
                    : Pictures.fromPixels(
                        picture, formats.value(chunk, row) instanceof Map<?, ?> own ? own : usual);
            camera.addFrames(frameAt(chunk, row).setJpeg(Pictures.thumbnail(image)));
          } catch (IOException e) {
            camera.setProblem(Objects.toString(e.getMessage(), "A picture is damaged"));
          }
          return true;
        });
  }
}
