package dev.reelhouse.gateway.entries;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.proto.catalog.EntryRef;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.Rpcs;
import io.grpc.Metadata;

/** How a gRPC call names its entry. */
public final class EntryHeaders {
  public static final Metadata.Key<String> ID =
      Metadata.Key.of("x-rerun-entry-id", Metadata.ASCII_STRING_MARSHALLER);
  public static final Metadata.Key<byte[]> NAME =
      Metadata.Key.of("x-rerun-entry-name-bin", Metadata.BINARY_BYTE_MARSHALLER);

  private EntryHeaders() {}

  /** The entry in the current call's headers. */
  public static EntryRef ref() {
    return ref(EntryId.getDefaultInstance());
  }

  /** The entry in the current call's headers, or else the one in its body. */
  public static EntryRef ref(EntryId inBody) {
    EntryRef ref = read(inBody);
    AuditLog.note("entry", ref.hasId() ? Protos.tuid(ref.getId().getId()) : ref.getName());
    return ref;
  }

  private static EntryRef read(EntryId inBody) {
    String id = Rpcs.headers().get(ID);
    if (id != null) {
      Tuid inHeader = Tuid.parse(id);
      if (inBody.hasId() && !Protos.tuid(inBody.getId()).equals(inHeader)) {
        throw ReelhouseException.invalid(
            "The id in the request body does not match the " + ID.name() + " header");
      }
      return EntryRef.newBuilder().setId(Protos.entryId(inHeader)).build();
    }
    if (inBody.hasId()) {
      return EntryRef.newBuilder().setId(inBody).build();
    }
    byte[] name = Rpcs.headers().get(NAME);
    if (name == null) {
      throw ReelhouseException.invalid(
          "The call names no entry: set the header " + ID.name() + " or " + NAME.name());
    }
    return EntryRef.newBuilder().setName(new String(name, UTF_8)).build();
  }
}
