/** The child process that runs Lance, and the calls that the catalog makes to it. */
@NullMarked
package dev.reelhouse.catalog.tables.worker;

import org.jspecify.annotations.NullMarked;
