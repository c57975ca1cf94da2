package dev.reelhouse.lerobot;

import com.google.common.base.Strings;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A Python format string of {@code info.json}, such as {@code file-{file_index:03d}.mp4}. */
record PathTemplate(MetadataJson info, String field) {
  private static final Pattern PLACEHOLDER = Pattern.compile("\\{(\\w+)(?::0?(\\d{0,2})d)?}");

  String format(Map<String, Object> values) {
    return PLACEHOLDER
        .matcher(info.text(field))
        .replaceAll(
            match -> {
              Object value = values.get(match.group(1));
              if (value == null) {
                throw info.files()
                    .damaged(
                        info.path(),
                        "'%s' has the unknown part %s".formatted(field, match.group()));
              }
              int width = Integer.parseInt("0" + Strings.nullToEmpty(match.group(2)));
              return Matcher.quoteReplacement(Strings.padStart(value.toString(), width, '0'));
            })
        .intern();
  }
}
