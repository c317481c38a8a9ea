#include <gmock/gmock.h>

#include "test/support/scoped.h"

namespace braze {
namespace {

using test::ScopedVariable;

TEST(Options, ComeFromTheEnvironment) {
  const ScopedVariable tune("BRAZE_TUNE", "off");
  const ScopedVariable dump("BRAZE_DUMP", "ir,cuda");
  const ScopedVariable size("BRAZE_CACHE_MB", "3");
  const ScopedVariable folder("BRAZE_CACHE_DIR", "");
  const ScopedVariable caches("XDG_CACHE_HOME", "/caches");
  const Options options = optionsFromEnvironment();
  EXPECT_EQ(options.tune, TuneMode::Off);
  EXPECT_THAT(options.dump, testing::ElementsAre("ir", "cuda"));
  EXPECT_EQ(options.cacheBytes, 3 << 20);
  EXPECT_EQ(options.cacheFolder, "/caches/braze/kernels");
}

TEST(Options, NameTheVariableWhoseValueHasNoMeaning) {
  for (const char* name :
       {"BRAZE_STRICT", "BRAZE_TUNE", "BRAZE_MATMUL", "BRAZE_DUMP", "BRAZE_CACHE_MB"}) {
    const ScopedVariable variable(name, "-1x");
    EXPECT_THAT(optionsFromEnvironment, testing::ThrowsMessage<Error>(testing::HasSubstr(name)));
  }
}

}  // namespace
}  // namespace braze
