/** Quality checks: a profile of each layer, and the findings that profiles give together. */
@NullMarked
package dev.reelhouse.signals.checks;

import org.jspecify.annotations.NullMarked;
