package dev.reelhouse.rrd;

import dev.reelhouse.proto.registry.ConvertedFrom;
import dev.reelhouse.proto.registry.LayerLocation;
import java.util.List;
import java.util.Optional;

/** A {@link RegisteredFile} as it travels between services, and as {@code copy_of} stores it. */
public final class RegisteredFileProtos {
  private RegisteredFileProtos() {}

  public static LayerLocation encode(RegisteredFile file) {
    LayerLocation.Builder encoded =
        LayerLocation.newBuilder()
            .setLayerId(file.layerId())
            .setUrl(file.url())
            .setSize(file.size())
            .setEtag(file.etag())
            .setIndexedBytes(file.indexedBytes())
            .setFingerprint(file.fingerprint())
            .setUnfinished(file.unfinished())
            .setChecksummed(file.checksummed());
    Optional.ofNullable(file.versionId()).ifPresent(encoded::setVersionId);
    Optional.ofNullable(file.sharedAs()).ifPresent(encoded::setSharedAs);
    Optional.ofNullable(file.conversion())
        .map(RegisteredFileProtos::encode)
        .ifPresent(encoded::setConversion);
    return encoded.build();
  }

  public static ConvertedFrom encode(RegisteredFile.Converter converter) {
    ConvertedFrom.Builder encoded =
        ConvertedFrom.newBuilder()
            .setFormat(converter.format())
            .setConverterVersion(converter.version())
            .setIdStem(converter.idStem());
    encoded
        .getTopicsBuilder()
        .addAllInclude(converter.includedTopics())
        .addAllExclude(converter.excludedTopics());
    return encoded.build();
  }

  public static RegisteredFile decode(LayerLocation file) {
    return new RegisteredFile(
        file.getLayerId(),
        file.getUrl(),
        file.getSize(),
        file.getEtag(),
        file.hasVersionId() ? file.getVersionId() : null,
        file.getIndexedBytes(),
        file.getFingerprint(),
        file.getUnfinished(),
        file.hasSharedAs() ? file.getSharedAs() : null,
        file.getChecksummed(),
        file.hasConversion() ? decode(file.getConversion()) : null);
  }

  public static RegisteredFile.Converter decode(ConvertedFrom from) {
    return new RegisteredFile.Converter(
        from.getFormat(),
        from.getConverterVersion(),
        List.copyOf(from.getTopics().getIncludeList()),
        List.copyOf(from.getTopics().getExcludeList()),
        from.getIdStem());
  }
}
