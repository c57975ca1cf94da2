package dev.reelhouse.registry.objects;

/**
 * A Spring event on every replica, after an erasure: whatever holds a copy of data lets go of it.
 */
public record ObjectsErased() {}
