/** Which columns a table may have, and the form in which Lance stores them. */
@NullMarked
package dev.reelhouse.catalog.tables.layout;

import org.jspecify.annotations.NullMarked;
