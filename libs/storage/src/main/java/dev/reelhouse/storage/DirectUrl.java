package dev.reelhouse.storage;

import java.net.URI;
import java.time.Duration;

/**
 * An HTTP URL from which a client can read an object in S3.
 *
 * @param lifetime less than was asked for, if the credentials that signed it end sooner
 */
public record DirectUrl(URI url, Duration lifetime) {}
