package dev.reelhouse.registry.space;

/** What a file is kept for: a dataset by its storage id, a table by its name, or neither. */
record Holder(long storageId, String table) {
  static final Holder NONE = new Holder(0, "");

  static Holder dataset(long storageId) {
    return new Holder(storageId, "");
  }

  static Holder table(String name) {
    return new Holder(0, name);
  }
}
