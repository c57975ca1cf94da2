package dev.reelhouse.service;

import java.time.Duration;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * How many calls a service takes, and how long it waits for others.
 *
 * @param maxOpenCalls the public calls that may hold a thread at once
 * @param stallTimeout how long a call waits for a client that neither sends nor takes a message
 * @param silenceTimeout after how long without a sign of life PostgreSQL or another service counts
 *     as gone
 * @param answerTimeout how long a call waits for a service that is alive, but neither takes nor
 *     sends a message
 */
@ConfigurationProperties("reelhouse")
public record CallSettings(
    @DefaultValue("1024") int maxOpenCalls,
    @DefaultValue("1h") Duration stallTimeout,
    @DefaultValue("15s") Duration silenceTimeout,
    @DefaultValue("30m") Duration answerTimeout) {}
