package dev.reelhouse.rrd;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteBuffer;
import java.util.zip.CRC32C;

/**
 * The checksum of a chunk in a file that Reelhouse wrote: the CRC-32C of the frame up to the
 * checksum itself. It is the message's last field, under a number that Rerun's readers skip.
 *
 * <p>An instance checks one frame, whose parts may be read in any order and on any thread.
 */
public final class FrameChecksum {
  /** The tag of field 1000, a {@code fixed32}. */
  private static final byte[] TAG = {(byte) 0xC5, 0x3E};

  static final int FIELD_BYTES = TAG.length + Integer.BYTES;

  /** The CRC-32C of any bytes that end in their own little-endian CRC-32C. */
  static final int RESIDUE = 0x48674BC7;

  /** Polynomials modulo this one have their constant term in the highest bit, as CRC-32C does. */
  private static final int POLYNOMIAL = 0x82F63B78;

  private static final int X_TO_THE_8TH = 1 << 23;

  private long unreadBytes;
  private int sum;

  public FrameChecksum(int frameBytes) {
    unreadBytes = frameBytes;
  }

  /** The field that ends a frame, given the CRC of its header and the rest of its message. */
  static byte[] field(CRC32C crc) {
    crc.update(TAG);
    ByteBuffer field = ByteBuffer.allocate(FIELD_BYTES).order(LITTLE_ENDIAN);
    return field.put(TAG).putInt((int) crc.getValue()).array();
  }

  /** Returns false if this was the last part to be read, and the frame has another CRC. */
  boolean addPart(ByteBuffer part, long bytesAfter, int expected) {
    // The CRC of the whole is the sum of its parts' CRCs, each times x^(the bits that follow it).
    int term = crc(part);
    int power = X_TO_THE_8TH;
    for (long exponent = bytesAfter; exponent != 0; exponent >>= 1) {
      if ((exponent & 1) != 0) {
        term = multiply(term, power);
      }
      power = multiply(power, power);
    }
    synchronized (this) {
      sum ^= term;
      unreadBytes -= part.remaining();
      return unreadBytes > 0 || sum == expected;
    }
  }

  private static int multiply(int left, int right) {
    int product = 0;
    int shifted = right;
    for (int bits = left; bits != 0; bits <<= 1) {
      if (bits < 0) {
        product ^= shifted;
      }
      shifted = (shifted >>> 1) ^ ((shifted & 1) == 0 ? 0 : POLYNOMIAL);
    }
    return product;
  }

  static int crc(ByteBuffer bytes) {
    CRC32C crc = new CRC32C();
    crc.update(bytes.duplicate());
    return (int) crc.getValue();
  }
}
