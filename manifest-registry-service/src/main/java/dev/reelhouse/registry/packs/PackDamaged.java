package dev.reelhouse.registry.packs;

/** The event that a read has found a pack damaged or missing. Listeners must not block. */
public record PackDamaged(long packId) {}
