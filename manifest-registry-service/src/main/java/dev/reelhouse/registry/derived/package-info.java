/**
 * Data that is worked out from a layer once, stored, and shared by every dataset that has the
 * layer.
 */
@NullMarked
package dev.reelhouse.registry.derived;

import org.jspecify.annotations.NullMarked;
