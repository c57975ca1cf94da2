/** The checksums and digests that keep the content of frozen forks from changing unnoticed. */
@NullMarked
package dev.reelhouse.registry.checksums;

import org.jspecify.annotations.NullMarked;
