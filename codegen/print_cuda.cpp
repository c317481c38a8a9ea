#include "codegen/print_cuda.h"

#include <fmt/format.h>

#include <cctype>
#include <utility>

#include "codegen/device_helpers.h"
#include "codegen/index_printer.h"
#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"

namespace braze {
namespace {

using Parameter = IndexPrinter::Parameter;
using Binding = KernelParameter::Kind;

class StatementPrinter {
 public:
  StatementPrinter(const Loops& loops, IndexPrinter& indices) : loops_(loops), indices_(indices) {}

  void line(const std::string& text) {
    for (const std::string& definition : indices_.takeDefinitions())
      text_ += indent_ + definition + '\n';
    text_ += indent_ + text + '\n';
  }

  void print(const Block& block) {
    for (const Statement& statement : block) {
      forEachIndex(statement, [&](const Expr& index, LoopSet bound) {
        indices_.nameInvariants(index, bound);
      });
      std::visit([&](const auto& what) { print(what); }, statement.what);
    }
  }

  /// Takes a flat thread or block index apart into the parallel loops.
  void decode(int flat, const char* builtin, const std::vector<int>& parts) {
    if (parts.empty()) return;
    line(fmt::format("const index_t {} = {};", loops_[parts.size() == 1 ? parts[0] : flat].name,
                     builtin));
    if (parts.size() == 1) return;
    const Index index = delinearize(loops_[flat].variable, loops_.extents(parts));
    for (int i = 0; i < count(parts); ++i) {
      line(fmt::format("const index_t {} = {};", loops_[parts[i]].name, indices_.print(index[i])));
    }
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string textOf(const Code& code) {
    if (const auto* index = std::get_if<Expr>(&code.content)) return indices_.print(*index);
    if (const auto* predicate = std::get_if<Predicate>(&code.content))
      return indices_.print(*predicate);
    const auto& pattern = std::get<std::string>(code.content);
    std::string text;
    for (size_t i = 0; i < pattern.size(); ++i) {
      const bool isHole = pattern[i] == '{' && i + 2 < pattern.size() && pattern[i + 2] == '}' &&
                          std::isdigit(static_cast<unsigned char>(pattern[i + 1])) != 0;
      text += isHole ? textOf(code.arguments.at(pattern[i + 1] - '0')) : std::string(1, pattern[i]);
      i += isHole ? 2 : 0;
    }
    return text;
  }

  void body(const Block& block, LoopSet rebound) {
    indent_ += "  ";
    indices_.enterBlock(rebound);
    print(block);
    indices_.leaveBlock();
    indent_.resize(indent_.size() - 2);
  }

  void print(const Declare& declare) {
    std::string text = declare.type + " " + declare.name;
    for (const int64_t extent : declare.extents) text += fmt::format("[{}]", extent);
    line(text + (declare.value ? " = " + textOf(*declare.value) : "") + ";");
  }

  void print(const Assign& assign) {
    const std::string target = textOf(assign.target);
    line(fmt::format("{} = {};", target, textOf(assign.value)));
  }

  void print(const Call& call) { line(textOf(call.call) + ";"); }

  void print(const For& statement) {
    const Loop& loop = loops_[statement.loop];
    // The schedule says what is unrolled; more would only cost registers and compile time.
    line(isSerial(loop.type) ? "#pragma unroll 1" : "#pragma unroll");
    line(statement.backward ? fmt::format("for (index_t {0} = {1}; {0} >= 0; --{0}) {{", loop.name,
                                          indices_.print(loop.extent - 1))
                            : fmt::format("for (index_t {0} = 0; {0} < {1}; ++{0}) {{", loop.name,
                                          indices_.print(loop.extent)));
    body(statement.body, loopBit(statement.loop));
    line("}");
  }

  void print(const If& statement) {
    const std::string test = indices_.print(statement.predicate);
    line(statement.predicate.empty() ? "{"
         : statement.byWarps         ? fmt::format("if (inWholeWarp({})) {{", test)
                                     : fmt::format("if ({}) {{", test));
    body(statement.then, 0);
    if (!statement.otherwise.empty()) {
      line("} else {");
      body(statement.otherwise, 0);
    }
    line("}");
  }

  void print(Barrier barrier) {
    line(barrier == Barrier::Block  ? "__syncthreads();"
         : barrier == Barrier::Grid ? "syncGrid();"
                                    : "arriveAtCluster();");
  }

  const Loops& loops_;
  IndexPrinter& indices_;
  std::string text_;
  std::string indent_ = "  ";
};

// No pointer is __restrict__: that would let loads move above `awaitPreviousKernel`.
std::vector<Parameter> argumentsOf(const Kernel& kernel, const Fusion& fusion) {
  std::vector<Parameter> parameters;
  for (const Buffer& buffer : kernel.buffers) {
    if (buffer.space == Buffer::Space::Shared) continue;
    const Binding kind = buffer.space == Buffer::Space::Input ? Binding::Input : Binding::Output;
    parameters.push_back(
        {fmt::format("{}{}* {}", buffer.written ? "" : "const ", buffer.type, buffer.name),
         {kind, buffer.index}});
  }
  for (int i = 0; i < count(fusion.scalars()); ++i) {
    const DataType dtype = fusion[fusion.scalars()[i]].dtype;
    parameters.push_back({fmt::format("{} scalar{}", storageTypeName(dtype), i),
                          {Binding::Scalar, i, sizeOf(dtype)}});
  }
  for (int i = 0; i < count(kernel.tensorMaps); ++i) {
    parameters.push_back({fmt::format("const __grid_constant__ TensorMap map{}", i),
                          {Binding::Map, i, TensorMap::kBytes}});
  }
  if (kernel.cooperative) parameters.push_back({"char* workspace", {Binding::Workspace}});
  if (kernel.random)
    parameters.push_back({"RandomState random", {Binding::Random, 0, sizeof(RandomState)}});
  if (kernel.disguises)
    parameters.push_back({"uint32_t sameOrder", {Binding::Fixed, 0, 4, 0x3210}});
  return parameters;
}

}  // namespace

GeneratedKernel printCuda(const Kernel& kernel, std::string name, int residentBlocks,
                          const Loops& loops, const SymbolicSizes& sizes) {
  GeneratedKernel result{
      .name = std::move(name),
      .blocks = sizes.valueOf(loops[Loops::kBlockIndex].extent),
      .threads = static_cast<int>(loops[Loops::kThreadIndex].extent.value()),
      .clusterBlocks = static_cast<int>(loops[ParallelType::Cluster].extent.value()),
      .cooperative = kernel.cooperative,
      .tensorMaps = kernel.tensorMaps};
  result.workspaceBytes = result.blocks * kernel.workspaceBytesPerBlock;

  IndexPrinter indices(loops, sizes);
  StatementPrinter printer(loops, indices);
  printer.decode(Loops::kThreadIndex, "threadIdx.x", loops.parallel(isThread));
  printer.decode(Loops::kBlockIndex,
                 kernel.reversesBlocks ? "gridDim.x - 1 - blockIdx.x" : "blockIdx.x",
                 loops.parallel(isAcrossBlocks));
  int64_t sharedBytes = 0;
  for (const Buffer& buffer : kernel.buffers) {
    if (buffer.space != Buffer::Space::Shared) continue;
    sharedBytes = roundUp(sharedBytes, buffer.alignment);
    printer.line(
        fmt::format("auto* const {} = sharedAt<{}>({});", buffer.name, buffer.type, sharedBytes));
    sharedBytes += roundUp(buffer.elements * buffer.elementBytes, kMaxAlignment);
  }
  result.sharedBytes =
      static_cast<int>(std::min<int64_t>(sharedBytes, std::numeric_limits<int>::max()));
  printer.print(kernel.body);

  std::vector<Parameter> parameters = argumentsOf(kernel, sizes.fusion);
  append(parameters, indices.parameters());
  result.parameters = mapped(parameters, std::mem_fn(&Parameter::binding));
  const std::string function = fmt::format(
      "typedef {0} index_t;\ntypedef unsigned {0} uindex_t;\n\n"
      "extern \"C\" __global__ void __launch_bounds__({1}{2}) {3}(\n    {4}) {{\n{5}}}\n",
      sizes.wideIndices ? "long long" : "int", result.threads,
      residentBlocks > 0 ? fmt::format(", {}", residentBlocks) : "", result.name,
      fmt::join(mapped(parameters, std::mem_fn(&Parameter::declaration)), ",\n    "),
      printer.text());
  result.source = helpersFor(function) + function;
  return result;
}

}  // namespace braze
