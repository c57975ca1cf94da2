package dev.reelhouse.gateway.access;

import com.google.protobuf.InvalidProtocolBufferException;
import com.nimbusds.jwt.SignedJWT;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.access.TokenInfo;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.text.ParseException;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;

/**
 * Tokens are signed without a server, so a file beside the keys describes them, and a server lists
 * them before their first use. Each line is "1 " and a {@link TokenInfo} in Base64.
 */
public record IssuedTokens(TokenKeys keys) {
  private static final String FORMAT = "1 ";

  /** Does nothing where the keys are mounted read-only. */
  public void add(String token, Permissions permissions) {
    if (!Files.isWritable(file().resolveSibling("."))) {
      return;
    }
    try {
      byte[] info = TokenInfos.of(SignedJWT.parse(token), permissions).toByteArray();
      String line = FORMAT + Base64.getEncoder().encodeToString(info) + "\n";
      Files.writeString(file(), line, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    } catch (IOException | ParseException e) {
      throw failed(e);
    }
  }

  public List<TokenInfo> all() {
    List<TokenInfo> tokens = new ArrayList<>();
    try {
      for (String line : Files.exists(file()) ? Files.readAllLines(file()) : List.<String>of()) {
        try {
          tokens.add(
              TokenInfo.parseFrom(Base64.getDecoder().decode(line.replaceFirst(FORMAT, ""))));
        } catch (InvalidProtocolBufferException | IllegalArgumentException _) {
          // A line that a crash cut short. Its token is listed once it is used.
        }
      }
    } catch (IOException e) {
      throw failed(e);
    }
    return tokens;
  }

  private Path file() {
    return keys.file().resolveSibling("issued-tokens");
  }

  private ReelhouseException failed(Exception e) {
    return new ReelhouseException(
        ErrorCode.STORAGE_FAILURE, "Cannot use the list of tokens (" + e + "): " + file(), e);
  }
}
