package dev.reelhouse.rrd.index;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteBuffer;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Little-endian bytes whose pages are each checked when they are first read, so that a reader pays
 * only for the pages that it touches. Threads may share it: at worst a page is checked twice.
 */
public final class PagedBytes {
  public static final int PAGE_BYTES = 4096;

  private static final int PAGE_SHIFT = Integer.numberOfTrailingZeros(PAGE_BYTES);

  private final ByteBuffer bytes;
  private final IntConsumer checkPage;

  /** Null if the bytes are trusted. */
  private final boolean @Nullable [] checked;

  private PagedBytes(ByteBuffer bytes, IntConsumer checkPage, boolean @Nullable [] checked) {
    this.bytes = bytes.slice().order(LITTLE_ENDIAN);
    this.checkPage = checkPage;
    this.checked = checked;
  }

  /** Bytes that need no check, or that have no checksums. */
  public static PagedBytes trusted(ByteBuffer bytes) {
    return new PagedBytes(bytes, _ -> {}, null);
  }

  /** {@code checkPage} takes the number of a page, and throws if that page is damaged. */
  public static PagedBytes checkedBy(IntConsumer checkPage, ByteBuffer bytes) {
    return new PagedBytes(
        bytes, checkPage, new boolean[Math.ceilDiv(bytes.remaining(), PAGE_BYTES)]);
  }

  public int size() {
    return bytes.limit();
  }

  /** A checked view of some bytes. */
  public ByteBuffer slice(int at, int length) {
    check(at, length);
    return bytes.slice(at, length).order(LITTLE_ENDIAN);
  }

  /** The whole buffer, of which only the given bytes are checked. It spares making a view. */
  ByteBuffer covering(int at, int length) {
    check(at, length);
    return bytes;
  }

  /** An aligned int, which therefore lies in one page. */
  int getInt(int at) {
    check(at);
    return bytes.getInt(at);
  }

  /** An aligned long. */
  long getLong(int at) {
    check(at);
    return bytes.getLong(at);
  }

  private void check(int at, int length) {
    for (int from = at & -PAGE_BYTES; length > 0 && from < at + length; from += PAGE_BYTES) {
      check(from);
    }
  }

  private void check(int at) {
    if (checked != null && !checked[at >>> PAGE_SHIFT]) {
      checkPage.accept(at >>> PAGE_SHIFT);
      checked[at >>> PAGE_SHIFT] = true;
    }
  }
}
