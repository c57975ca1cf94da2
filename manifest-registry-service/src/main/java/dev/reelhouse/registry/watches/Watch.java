package dev.reelhouse.registry.watches;

import dev.reelhouse.proto.versions.TopicPatterns;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.service.Caller;

/** A stored watch. It acts as {@code caller}, who asked for it. */
record Watch(
    long id,
    DatasetRef dataset,
    String prefix,
    String layer,
    boolean prune,
    TopicPatterns topics,
    Caller caller) {}
