#include <gmock/gmock.h>

#include <cstdlib>

int main(int argc, char** argv) {
  setenv("BRAZE_STRICT", "1", /*overwrite=*/1);
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
