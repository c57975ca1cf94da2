package dev.reelhouse.cli.client;

import dev.reelhouse.proto.versions.RevisionRef;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import picocli.CommandLine.TypeConversionException;

/** Reads {@code DATASET} or {@code DATASET@REVISION}. No entry's name holds an {@code @}. */
public final class RevisionName implements picocli.CommandLine.ITypeConverter<RevisionRef> {
  private static final Pattern FORM = Pattern.compile("([^@]+)(?:@([0-9]{1,18}))?");

  @Override
  public RevisionRef convert(String text) {
    Matcher parts = FORM.matcher(text);
    if (!parts.matches()) {
      throw new TypeConversionException("'" + text + "' is neither DATASET nor DATASET@REVISION");
    }
    RevisionRef.Builder ref = RevisionRef.newBuilder().setDataset(parts.group(1));
    return (parts.group(2) == null ? ref : ref.setRevision(Long.parseLong(parts.group(2)))).build();
  }
}
