/** {@code reelhouse.v1.TaskService}: the progress and cancellation of tasks. */
@NullMarked
package dev.reelhouse.gateway.tasks;

import org.jspecify.annotations.NullMarked;
