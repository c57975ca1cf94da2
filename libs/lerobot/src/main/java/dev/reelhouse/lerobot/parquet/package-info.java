/**
 * Parquet files in an object store, a page at a time. Apache Parquet decodes the headers and the
 * values. Its own file reader needs Hadoop and loads whole row groups, so these classes fetch the
 * pages.
 */
@NullMarked
package dev.reelhouse.lerobot.parquet;

import org.jspecify.annotations.NullMarked;
