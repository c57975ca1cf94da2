/** The three services as one Spring application. */
@NullMarked
package dev.reelhouse.cli.services;

import org.jspecify.annotations.NullMarked;
