package dev.reelhouse.lerobot.parquet;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import io.airlift.compress.lz4.Lz4Decompressor;
import io.airlift.compress.snappy.SnappyDecompressor;
import io.airlift.compress.zstd.ZstdDecompressor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.util.zip.CRC32;
import java.util.zip.GZIPInputStream;
import org.apache.parquet.bytes.ByteBufferInputStream;
import org.apache.parquet.bytes.BytesInput;
import org.apache.parquet.column.Encoding;
import org.apache.parquet.column.page.DataPage;
import org.apache.parquet.column.page.DataPageV1;
import org.apache.parquet.column.page.DataPageV2;
import org.apache.parquet.column.page.DictionaryPage;
import org.apache.parquet.column.page.PageReader;
import org.apache.parquet.format.ColumnMetaData;
import org.apache.parquet.format.CompressionCodec;
import org.apache.parquet.format.DataPageHeader;
import org.apache.parquet.format.DataPageHeaderV2;
import org.apache.parquet.format.PageHeader;
import org.apache.parquet.format.Util;
import org.jspecify.annotations.Nullable;

/** The pages of one leaf in one row group. Reading a data page frees the one before. */
final class ColumnPages implements PageReader, AutoCloseable {
  private static final int READ_AHEAD_BYTES = 128 << 10;
  private static final int MAX_HEADER_BYTES = 32 << 10;

  private final ParquetFile file;
  private final CompressionCodec codec;
  private final long valueCount;
  private final long end;
  private final PageBuffer dictionary;
  private final PageBuffer data;

  /** Bytes from {@link #offset} on that have been fetched already. */
  private ByteBuffer ahead = ByteBuffer.allocate(0);

  private long offset;
  private @Nullable PageHeader firstDataHeader;

  ColumnPages(ParquetFile file, ColumnMetaData chunk, long start) {
    this.file = file;
    codec = requireNonNull(chunk.codec);
    valueCount = chunk.num_values;
    offset = start;
    end = start + chunk.total_compressed_size;
    dictionary = new PageBuffer(file);
    data = new PageBuffer(file);
  }

  @Override
  public long getTotalValueCount() {
    return valueCount;
  }

  @Override
  public @Nullable DictionaryPage readDictionaryPage() {
    PageHeader header = readHeader();
    if (header.dictionary_page_header == null) {
      firstDataHeader = header;
      return null;
    }
    int values = header.dictionary_page_header.num_values;
    ByteBuffer bytes = readBody(header, 0, codec, dictionary);
    if (values > bytes.limit()) {
      throw ReelhouseException.damaged("a dictionary claims more values than it holds");
    }
    return new DictionaryPage(
        BytesInput.from(bytes), values, encoding(header.dictionary_page_header.encoding));
  }

  @Override
  public DataPage readPage() {
    DataPage page;
    do {
      page = readDataPage();
      // PyArrow can write a page without values, which the library's reader does not expect.
    } while (page.getValueCount() == 0);
    return page;
  }

  private DataPage readDataPage() {
    PageHeader header = firstDataHeader == null ? readHeader() : firstDataHeader;
    firstDataHeader = null;
    if (header.data_page_header instanceof DataPageHeader page) {
      return new DataPageV1(
          BytesInput.from(readBody(header, 0, codec, data)),
          page.num_values,
          header.uncompressed_page_size,
          null,
          encoding(page.repetition_level_encoding),
          encoding(page.definition_level_encoding),
          encoding(page.encoding));
    }
    DataPageHeaderV2 page = requireNonNull(header.data_page_header_v2);
    int repetitions = page.repetition_levels_byte_length;
    int levels = repetitions + page.definition_levels_byte_length;
    ByteBuffer bytes =
        readBody(header, levels, page.is_compressed ? codec : CompressionCodec.UNCOMPRESSED, data);
    return DataPageV2.uncompressed(
        page.num_rows,
        page.num_nulls,
        page.num_values,
        BytesInput.from(bytes.slice(0, repetitions)),
        BytesInput.from(bytes.slice(repetitions, levels - repetitions)),
        encoding(page.encoding),
        BytesInput.from(bytes.slice(levels, bytes.limit() - levels)),
        null);
  }

  private static Encoding encoding(org.apache.parquet.format.@Nullable Encoding stored) {
    return Encoding.valueOf(requireNonNull(stored).name());
  }

  private PageHeader readHeader() {
    if (ahead.remaining() < Math.min(MAX_HEADER_BYTES, end - offset)) {
      ahead = file.read(offset, (int) Math.min(READ_AHEAD_BYTES, end - offset));
    }
    ByteBufferInputStream stream = ByteBufferInputStream.wrap(ahead.slice());
    try {
      PageHeader header = Util.readPageHeader(stream);
      advance((int) stream.position());
      return header;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void advance(int bytes) {
    offset += bytes;
    ahead.position(ahead.position() + Math.min(bytes, ahead.remaining()));
  }

  /** The first {@code plainBytes} of a page are not compressed. */
  private ByteBuffer readBody(
      PageHeader header, int plainBytes, CompressionCodec compression, PageBuffer memory) {
    int length = header.compressed_page_size;
    if (length < 0 || length > end - offset) {
      throw ReelhouseException.damaged("a page runs past the end of its column");
    }
    try (PageBuffer fetched = new PageBuffer(file)) {
      ByteBuffer page = memory.allocate(header.uncompressed_page_size);
      ByteBuffer stored;
      if (length <= ahead.remaining()) {
        stored = ahead.slice(ahead.position(), length);
      } else {
        stored = fetched.allocate(length);
        file.read(offset, stored);
      }
      advance(length);
      if (header.isSetCrc() && header.crc != checksum(stored)) {
        throw ReelhouseException.damaged("a page does not match its checksum");
      }
      page.put(stored.slice(0, plainBytes));
      if (length > plainBytes) {
        decompress(compression, stored.position(plainBytes), page);
      }
      if (page.hasRemaining()) {
        throw ReelhouseException.damaged("a page is shorter than its header says");
      }
      return page.flip();
    }
  }

  private static int checksum(ByteBuffer bytes) {
    CRC32 crc = new CRC32();
    crc.update(bytes.duplicate());
    return (int) crc.getValue();
  }

  private static void decompress(CompressionCodec codec, ByteBuffer stored, ByteBuffer page) {
    switch (codec) {
      case UNCOMPRESSED -> page.put(stored);
      case SNAPPY -> new SnappyDecompressor().decompress(stored, page);
      case ZSTD -> new ZstdDecompressor().decompress(stored, page);
      case LZ4_RAW -> new Lz4Decompressor().decompress(stored, page);
      case GZIP -> gunzip(stored, page);
      default ->
          throw new ReelhouseException(
              ErrorCode.UNSUPPORTED,
              "it is compressed with " + codec + ". Write it with Snappy, Zstandard, LZ4 or gzip");
    }
  }

  private static void gunzip(ByteBuffer stored, ByteBuffer page) {
    try (var plain = Channels.newChannel(new GZIPInputStream(ByteBufferInputStream.wrap(stored)))) {
      for (int count = 0; page.hasRemaining() && count >= 0; ) {
        count = plain.read(page);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public void close() {
    dictionary.close();
    data.close();
  }
}
