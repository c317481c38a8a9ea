#include "csrc/ir/data_type.h"

namespace braze {
namespace {

struct Row {
  std::string_view name;
  int bytes;
};

constexpr std::array<Row, kDataTypes.size()> kRows = {{{"bool", 1},
                                                       {"uint8", 1},
                                                       {"int8", 1},
                                                       {"int16", 2},
                                                       {"int32", 4},
                                                       {"int64", 8},
                                                       {"float8_e4m3", 1},
                                                       {"float8_e5m2", 1},
                                                       {"float16", 2},
                                                       {"bfloat16", 2},
                                                       {"float32", 4},
                                                       {"float64", 8}}};

}  // namespace

std::string_view nameOf(DataType dtype) { return kRows[static_cast<int>(dtype)].name; }
int sizeOf(DataType dtype) { return kRows[static_cast<int>(dtype)].bytes; }

}  // namespace braze
