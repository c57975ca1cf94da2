package dev.reelhouse.storage;

import java.util.List;
import java.util.Set;
import software.amazon.awssdk.core.SdkRequest;
import software.amazon.awssdk.core.interceptor.Context;
import software.amazon.awssdk.core.interceptor.ExecutionAttributes;
import software.amazon.awssdk.core.interceptor.ExecutionInterceptor;
import software.amazon.awssdk.http.SdkHttpRequest;
import software.amazon.awssdk.http.auth.scheme.NoAuthAuthScheme;
import software.amazon.awssdk.http.auth.spi.scheme.AuthSchemeOption;
import software.amazon.awssdk.services.s3.auth.scheme.S3AuthSchemeProvider;

/**
 * The buckets that are not read in the usual way.
 *
 * @param anonymous public buckets, whose requests are not signed and so need no AWS account
 * @param requesterPays buckets whose owners charge the reader, who must agree to that in each
 *     request
 */
public record BucketAccess(Set<String> anonymous, Set<String> requesterPays) {
  public static final BucketAccess USUAL = new BucketAccess(Set.of(), Set.of());

  static final String PAYER = "x-amz-request-payer";
  static final String REQUESTER = "requester";

  S3AuthSchemeProvider signing() {
    S3AuthSchemeProvider usual = S3AuthSchemeProvider.defaultProvider();
    var unsigned = List.of(AuthSchemeOption.builder().schemeId(NoAuthAuthScheme.SCHEME_ID).build());
    return request ->
        request.bucket() != null && anonymous.contains(request.bucket())
            ? unsigned
            : usual.resolveAuthScheme(request);
  }

  ExecutionInterceptor payment() {
    return new ExecutionInterceptor() {
      @Override
      public SdkHttpRequest modifyHttpRequest(
          Context.ModifyHttpRequest context, ExecutionAttributes attributes) {
        return isPaidFor(context.request())
            ? context.httpRequest().toBuilder().putHeader(PAYER, REQUESTER).build()
            : context.httpRequest();
      }
    };
  }

  private boolean isPaidFor(SdkRequest request) {
    return request
        .getValueForField("Bucket", String.class)
        .filter(requesterPays::contains)
        .isPresent();
  }
}
