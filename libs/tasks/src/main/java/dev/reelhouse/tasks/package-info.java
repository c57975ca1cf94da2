/**
 * The job system: all long or recurring work is a task in PostgreSQL.
 *
 * <p>A feature submits a {@link dev.reelhouse.tasks.Task} to its service's {@link
 * dev.reelhouse.tasks.TaskQueue}. The {@link dev.reelhouse.tasks.TaskRunner} of any replica claims
 * it, and gives it to the {@link dev.reelhouse.tasks.TaskHandler} of its kind under a {@link
 * dev.reelhouse.tasks.Lease}. If that replica dies, the lease runs out and another claims the task.
 */
@NullMarked
package dev.reelhouse.tasks;

import org.jspecify.annotations.NullMarked;
