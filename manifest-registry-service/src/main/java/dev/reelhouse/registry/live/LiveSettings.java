package dev.reelhouse.registry.live;

import java.time.Duration;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.util.unit.DataSize;

/**
 * When live streams are compacted.
 *
 * @param interval how often streams are looked at
 * @param rollOverSize a stream's parts become a layer once they take this much
 * @param rollOverAge or once the oldest of them is this old
 * @param keepReplaced how long a read may go on with parts that have been compacted
 */
@ConfigurationProperties("reelhouse.live")
record LiveSettings(
    @DefaultValue("10s") Duration interval,
    @DefaultValue("256MB") DataSize rollOverSize,
    @DefaultValue("1h") Duration rollOverAge,
    @DefaultValue("15m") Duration keepReplaced) {}
