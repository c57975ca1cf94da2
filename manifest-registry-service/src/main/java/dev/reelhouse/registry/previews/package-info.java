/** What a segment looks like: its cameras' thumbnails, its signals' plots and its log. */
@NullMarked
package dev.reelhouse.registry.previews;

import org.jspecify.annotations.NullMarked;
