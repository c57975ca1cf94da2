package dev.reelhouse.registry.mcap;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;

/** MCAP's framing: a record is an opcode, a 64-bit length and a body. All is little-endian. */
final class McapRecords {
  static final int HEADER = 0x01;
  static final int FOOTER = 0x02;
  static final int SCHEMA = 0x03;
  static final int CHANNEL = 0x04;
  static final int MESSAGE = 0x05;
  static final int CHUNK = 0x06;
  static final int CHUNK_INDEX = 0x08;
  static final int ATTACHMENT = 0x09;
  static final int ATTACHMENT_INDEX = 0x0A;
  static final int STATISTICS = 0x0B;
  static final int METADATA = 0x0C;
  static final int METADATA_INDEX = 0x0D;
  static final int DATA_END = 0x0F;

  /** The bytes 0x89, "MCAP0", CR and LF, with which a file starts and ends. */
  static final long MAGIC = 0x0A0D30_5041434D_89L;

  static final int PREFIX_BYTES = 9;

  private McapRecords() {}

  /** The magic and the shortest header. */
  static byte[] fileStart() {
    return new Builder()
        .number(MAGIC, 8)
        .record(HEADER, new Builder().text("").text(""))
        .toByteArray();
  }

  static ByteBuffer wrap(byte[] bytes) {
    return ByteBuffer.wrap(bytes).order(LITTLE_ENDIAN);
  }

  static int unsignedShort(ByteBuffer body) {
    return Short.toUnsignedInt(body.getShort());
  }

  static String text(ByteBuffer body) {
    return UTF_8.decode(sized(body)).toString();
  }

  /** Takes a field that starts with its 32-bit length. */
  static ByteBuffer sized(ByteBuffer body) {
    int length = body.getInt();
    if (length < 0 || length > body.remaining()) {
      throw new BufferUnderflowException();
    }
    ByteBuffer field = body.slice(body.position(), length).order(LITTLE_ENDIAN);
    body.position(body.position() + length);
    return field;
  }

  /** Writes fields and records into memory. */
  static final class Builder extends ByteArrayOutputStream {
    Builder number(long value, int bytes) {
      for (int i = 0; i < bytes; i++) {
        write((int) (value >>> (8 * i)));
      }
      return this;
    }

    Builder text(String value) {
      return sized(value.getBytes(UTF_8));
    }

    Builder sized(byte[] value) {
      number(value.length, 4).writeBytes(value);
      return this;
    }

    Builder record(int opcode, Builder body) {
      return record(opcode, body.view());
    }

    /** Copies all of {@code body} up to its limit, wherever its position is. */
    Builder record(int opcode, ByteBuffer body) {
      byte[] prefix = new byte[PREFIX_BYTES];
      wrap(prefix).put((byte) opcode).putLong(body.limit());
      writeBytes(prefix);
      write(body.array(), body.arrayOffset(), body.limit());
      return this;
    }

    ByteBuffer view() {
      return ByteBuffer.wrap(buf, 0, count);
    }
  }
}
