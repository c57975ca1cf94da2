package dev.reelhouse.arrow;

import org.apache.arrow.vector.TypeLayout;
import org.apache.arrow.vector.types.UnionMode;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.DictionaryEncoding;
import org.apache.arrow.vector.types.pojo.Field;

/**
 * How the values of a type lie in buffers.
 *
 * @param width bytes per value or per offset, or items per fixed-size list
 */
record BufferLayout(Kind kind, int width) {
  enum Kind {
    NULL(false, 0),
    BITS(true, 1),
    FIXED(true, 1),
    VARIABLE(true, 2),
    VIEW(true, 1),
    LIST(true, 1),
    FIXED_LIST(true, 0),
    STRUCT(true, 0),
    DENSE_UNION(false, 2),
    SPARSE_UNION(false, 1),
    LIST_VIEW(true, 2),
    RUN_ENDS(false, 0);

    final boolean hasValidity;

    /** Not counting the validity bitmap, or a view's data buffers. */
    final int buffers;

    Kind(boolean hasValidity, int buffers) {
      this.hasValidity = hasValidity;
      this.buffers = buffers;
    }
  }

  /** The layout of a field's own buffers, which for a dictionary hold the indices. */
  static BufferLayout of(Field field) {
    DictionaryEncoding dictionary = field.getDictionary();
    return switch (dictionary == null ? field.getType() : dictionary.getIndexType()) {
      case ArrowType.Int type -> new BufferLayout(Kind.FIXED, type.getBitWidth() / 8);
      case ArrowType.Timestamp _, ArrowType.Duration _ -> new BufferLayout(Kind.FIXED, 8);
      case ArrowType.FixedSizeBinary type -> new BufferLayout(Kind.FIXED, type.getByteWidth());
      case ArrowType.Null _ -> new BufferLayout(Kind.NULL, 0);
      case ArrowType.Bool _ -> new BufferLayout(Kind.BITS, 0);
      case ArrowType.Utf8 _, ArrowType.Binary _ -> new BufferLayout(Kind.VARIABLE, 4);
      case ArrowType.LargeUtf8 _, ArrowType.LargeBinary _ -> new BufferLayout(Kind.VARIABLE, 8);
      case ArrowType.Utf8View _, ArrowType.BinaryView _ -> new BufferLayout(Kind.VIEW, 16);
      case ArrowType.List _, ArrowType.Map _ -> new BufferLayout(Kind.LIST, 4);
      case ArrowType.LargeList _ -> new BufferLayout(Kind.LIST, 8);
      case ArrowType.FixedSizeList type -> new BufferLayout(Kind.FIXED_LIST, type.getListSize());
      case ArrowType.Struct _ -> new BufferLayout(Kind.STRUCT, 0);
      case ArrowType.Union type ->
          new BufferLayout(
              type.getMode() == UnionMode.Dense ? Kind.DENSE_UNION : Kind.SPARSE_UNION, 1);
      case ArrowType.ListView _ -> new BufferLayout(Kind.LIST_VIEW, 4);
      case ArrowType.LargeListView _ -> new BufferLayout(Kind.LIST_VIEW, 8);
      case ArrowType.RunEndEncoded _ -> new BufferLayout(Kind.RUN_ENDS, 0);
      case ArrowType type ->
          new BufferLayout(
              Kind.FIXED,
              TypeLayout.getTypeLayout(type).getBufferLayouts().get(1).getTypeBitWidth() / 8);
    };
  }

  /** The least size of the first buffer after the validity bitmap. */
  long bytesFor(long length) {
    return switch (kind) {
      case BITS -> (length + 7) / 8;
      case VARIABLE, LIST -> length == 0 ? 0 : (length + 1) * width;
      default -> length * width;
    };
  }
}
