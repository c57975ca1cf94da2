/** Connections to PostgreSQL on which no wait lasts for ever. */
@NullMarked
package dev.reelhouse.service.database;

import org.jspecify.annotations.NullMarked;
