package dev.reelhouse.cli.upload;

import java.nio.ByteBuffer;

/** Bytes that go to one key among the server's uploads. */
interface UploadContent {
  String key();

  long size();

  /** Fills {@code target} with the bytes from {@code offset} on. */
  void read(long offset, ByteBuffer target);
}
