/** Helpers of the Compose and Kubernetes deployments. */
@NullMarked
package dev.reelhouse.cli.deploy;

import org.jspecify.annotations.NullMarked;
