#include "runtime/replay.h"

#include <gmock/gmock.h>

#include <random>

#include "csrc/ir/text.h"
#include "csrc/ops/ops.h"
#include "runtime/lowered_plan.h"
#include "test/runtime/row_sums.h"
#include "test/support/run.h"
#include "test/support/scoped.h"

namespace braze {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Replay : public testing::Test {
 protected:
  std::string fileWith(const std::string& text) {
    writeFileAtomically(cache.path() + "/file", text);
    return cache.path() + "/file";
  }

  static void expectRefusal(const std::string& path, const std::string& reason) {
    EXPECT_THAT([&] { std::ignore = runReplay(path); }, ThrowsMessage<Error>(HasSubstr(reason)));
  }

  const test::ScopedCache cache;
  const std::string saved = readFile(saveReplay(test::rowSums(2), test::device()));
};

TEST_F(Replay, RunsAFileHoweverAnEditorSavedIt) {
  const std::string report = runReplay(fileWith(saved));
  EXPECT_THAT(report, HasSubstr("braze_"));
  std::string windows = "\xef\xbb\xbf";
  for (const char letter : saved) windows += letter == '\n' ? "\r\n" : std::string(1, letter);
  EXPECT_EQ(runReplay(fileWith(windows)), report);
  EXPECT_EQ(runReplay(fileWith(saved.substr(0, saved.size() - 1))), report);
}

TEST_F(Replay, RefusesWhatIsMalformedOrTooLarge) {
  expectRefusal(cache.path() + "/none", "No such file");
  expectRefusal(cache.path(), "directory");
  expectRefusal(fileWith(""), "not a replay file");
  expectRefusal(fileWith("\xff\xfe" + saved), "UTF-16");
  expectRefusal(fileWith(saved + "nonsense"),
                "line " + std::to_string(std::ranges::count(saved, '\n') + 1));
  expectRefusal(fileWith(saved + std::string(5 << 20, '\n')), "more than");
  expectRefusal(saveReplay(test::rowSums(2, 1 << 20, 1 << 20), kEmulator), "free memory");
}

TEST_F(Replay, RefusesAFileThatIsCutShortAnywhere) {
  for (size_t length = saved.find('\n'); length + 1 < saved.size(); ++length)
    expectRefusal(fileWith(saved.substr(0, length)), "cut short");
}

Fusion variedFusion() {
  Fusion fusion;
  const TensorView x = fusion.input({DataType::BFloat16, {6, 40}, {48, 1}});
  const TensorView y = softmax(x * fusion.scalar(DataType::Float32), 1);
  fusion.output(maxWithIndex(y, {0}).index);
  fusion.output(cumsum(permute(y, {1, 0}), 0));
  fusion.write(x, y);
  return fusion;
}

/// One to three changes: a number, a byte, or a piece that is dropped or copied.
std::string mutated(std::string text, std::mt19937& random) {
  const std::vector<std::string> numbers = {"0",
                                            "1",
                                            "2",
                                            "3",
                                            "7",
                                            "-1",
                                            "64",
                                            "2147483648",
                                            "4294967297",
                                            "72057594037927936",
                                            "9223372036854775807"};
  for (auto changes = 1 + random() % 3; changes > 0 && !text.empty(); --changes) {
    const size_t at = random() % text.size();
    const size_t digit = std::min(text.find_first_of("0123456789", at), text.size());
    switch (random() % 6) {
      case 0: text[at] = static_cast<char>(random()); break;
      case 1: text.erase(at, random() % 40); break;
      case 2: text.insert(at, text.substr(random() % text.size(), random() % 40)); break;
      default:
        text.replace(digit, text.find_first_not_of("0123456789", digit) - digit,
                     numbers[random() % numbers.size()]);
    }
  }
  return text;
}

/// Any exception but Error, which is a refusal, fails the test.
void fuzz(const std::string& text, const std::function<void(const std::string&)>& use) {
  std::mt19937 random(1);
  int accepted = 0;
  for (int i = 0; i < 3000; ++i) {
    const std::string changed = mutated(text, random);
    try {
      use(changed);
      ++accepted;
    } catch (const Error&) {
      continue;
    } catch (const std::exception& error) {
      FAIL() << error.what() << " on\n" << changed;
    }
  }
  EXPECT_GT(accepted, 30);
}

TEST(Fuzz, AChangedFusionIsRefusedOrPlanned) {
  fuzz(toString(variedFusion()), [](const std::string& text) {
    const Fusion fusion = parseFusion(text);
    EXPECT_EQ(toString(parseFusion(toString(fusion))), toString(fusion));
    std::ignore = lowerPlan(choosePlan(fusion, {}), {});
  });
}

TEST(Fuzz, AChangedScheduleIsRefusedOrLowered) {
  const Schedule schedule = choosePlan(test::rowSums(2, 300, 5000), {}).segments.at(0).schedule;
  fuzz(toString(schedule), [&](const std::string& text) {
    std::ignore = generateKernel(parseSchedule(schedule.fusion(), text), {});
  });
}

}  // namespace
}  // namespace braze
