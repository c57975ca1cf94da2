package dev.reelhouse.cli.training;

import dev.reelhouse.cli.Reelhouse;
import io.grpc.InsecureServerCredentials;
import io.grpc.MethodDescriptor;
import io.grpc.Server;
import io.grpc.ServerMethodDefinition;
import io.grpc.okhttp.OkHttpServerBuilder;
import io.grpc.stub.ServerCalls;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.Writer;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

/**
 * Runs the client commands, so that the JVM learns which classes they take. They call a stand-in
 * that gives every call an empty answer, and it does not matter that some then fail.
 */
public final class ClientTrainingRun {
  private ClientTrainingRun() {}

  /** Takes a folder of recordings. */
  public static void main(String[] args) throws IOException {
    Server server =
        OkHttpServerBuilder.forPort(
                new InetSocketAddress(InetAddress.ofLiteral("127.0.0.1"), 0),
                InsecureServerCredentials.create())
            .fallbackHandlerRegistry(new EmptyAnswers())
            .build()
            .start();
    String url = "--url=http://127.0.0.1:" + server.getPort();
    for (String format : List.of("--json=false", "--json")) {
      run("inspect", format, args[0] + "/episode_1.rrd");
      Reelhouse.commandLine()
          .getSubcommands()
          .forEach(
              (name, command) -> {
                if (command.getCommandSpec().findOption("--url") != null) {
                  run(name, format, url);
                  run(name, format, url, "a");
                  run(name, format, url, "a", "b");
                }
              });
    }
    run("register", "--help");
    System.exit(0);
  }

  private static void run(String... args) {
    PrintWriter nowhere = new PrintWriter(Writer.nullWriter());
    CommandLine command = Reelhouse.commandLine(args).setOut(nowhere).setErr(nowhere);
    // A command that follows a feed would never end.
    try {
      Thread.ofPlatform().daemon().start(() -> command.execute(args)).join(2000);
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  private static final class EmptyAnswers extends io.grpc.HandlerRegistry {
    @Override
    public ServerMethodDefinition<?, ?> lookupMethod(String name, @Nullable String authority) {
      var empty = com.google.protobuf.Empty.getDefaultInstance();
      var marshaller = io.grpc.protobuf.ProtoUtils.marshaller(empty);
      return ServerMethodDefinition.create(
          MethodDescriptor.newBuilder(marshaller, marshaller)
              .setType(MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(name)
              .build(),
          ServerCalls.asyncUnaryCall(
              (_, reply) -> {
                reply.onNext(empty);
                reply.onCompleted();
              }));
    }
  }
}
