package dev.reelhouse.cli;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import com.tngtech.archunit.lang.ArchRule;
import dev.reelhouse.common.memory.MemoryBudget;
import java.util.Locale;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The module rules of ARCHITECTURE.md. */
class ArchitectureTest {
  private static final JavaClasses CLASSES =
      new ClassFileImporter()
          .withImportOption(ImportOption.Predefined.DO_NOT_INCLUDE_TESTS)
          .withImportOption(location -> !location.contains("dev/reelhouse/proto/"))
          .importPackages("dev.reelhouse");

  @ParameterizedTest
  @ValueSource(strings = {"catalog", "registry", "gateway"})
  void onlyTheCommandUsesAService(String service) {
    noClasses()
        .that()
        .resideOutsideOfPackages(ours(service, "cli"))
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage(ours(service))
        .check(CLASSES);
  }

  @Test
  void packagesHaveNoCycles() {
    packagesAreFreeOfCycles("dev.reelhouse").check(CLASSES);
  }

  @Test
  void theCycleRuleCanFail() {
    JavaClasses tangled = new ClassFileImporter().importClasses(String.class, Locale.class);
    assertThatThrownBy(() -> packagesAreFreeOfCycles("java").check(tangled))
        .hasMessageContaining("Cycle detected");
  }

  private static ArchRule packagesAreFreeOfCycles(String root) {
    return slices().matching(root + ".(**)").should().beFreeOfCycles();
  }

  @Test
  void noTwoClassesShareAName() {
    assertThat(CLASSES.stream().filter(JavaClass::isTopLevelClass).map(JavaClass::getSimpleName))
        .filteredOn(name -> !name.equals("package-info"))
        .doesNotHaveDuplicates();
  }

  @Test
  void librariesKnowNothingOfSpring() {
    noClasses()
        .that()
        .resideOutsideOfPackages(ours("service", "tasks", "catalog", "registry", "gateway", "cli"))
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("org.springframework..")
        .check(CLASSES);
  }

  @Test
  void onlyTheMemoryBudgetDividesTheHeap() {
    noClasses()
        .that()
        .doNotBelongToAnyOf(MemoryBudget.class)
        .should()
        .callMethod(Runtime.class, "maxMemory")
        .check(CLASSES);
    noClasses()
        .that()
        .doNotHaveSimpleName("MemoryConfiguration")
        .should()
        .callMethod(MemoryBudget.class, "jvmHeapBytes")
        .check(CLASSES);
  }

  @Test
  void theGatewayHasNoDatabase() {
    noClasses()
        .that()
        .resideInAnyPackage(ours("gateway"))
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage(
            "java.sql..", "javax.sql..", "jakarta.persistence..", "org.springframework.jdbc..")
        .check(CLASSES);
  }

  @Test
  void theRegistryNeverCallsTheCatalog() {
    noClasses()
        .that()
        .resideInAnyPackage(ours("registry"))
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage(ours("proto.catalog"))
        .check(CLASSES);
  }

  @ParameterizedTest
  @CsvSource({
    "software.amazon.awssdk.services, storage",
    "org.lance, catalog",
    "com.linecorp.armeria.server, gateway",
    "picocli, cli"
  })
  void oneModuleUsesEachLargeLibrary(String library, String module) {
    noClasses()
        .that()
        .resideOutsideOfPackages(ours(module))
        .should()
        .dependOnClassesThat()
        .resideInAPackage(library + "..")
        .check(CLASSES);
  }

  private static String[] ours(String... modules) {
    return Stream.of(modules).map(name -> "dev.reelhouse." + name + "..").toArray(String[]::new);
  }
}
