/**
 * Encoded video: keyframes, MP4 files and clips that Rerun plays. Nothing here decodes a picture.
 */
@NullMarked
package dev.reelhouse.video;

import org.jspecify.annotations.NullMarked;
