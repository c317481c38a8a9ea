#include "runtime/tuning/messages.h"

#include <nlohmann/json.hpp>

namespace braze {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelCode, name, source, parameterBytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Region, parameter, bytes, use)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TensorMap::Axis, extent, strideBytes, box)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TensorMap, axes, input, byteOffset, parameter)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LaunchShape, blocks, threads, clusterBlocks, cooperative,
                                   sharedBytes, regions, tensorMaps)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Binding, source, index, value, dtype)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LoweredKernel, code, shape, bindings)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LoweredPlan, kernels, scratchBytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TensorSpan, dtype, bytes, alignment, written, tolerance)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TuningProblem, inputs, outputs, scalars, indexLimit, reference)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelFacts, name, registers, localBytes, blocks, threads,
                                   sharedBytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, kind, detail, microseconds, kernels)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, kind, plans, problem, timing)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reply, outcome, identity, bytesPerMicrosecond)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BufferRef, kind, index, byteOffset)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredSegment, fusion, schedule, inputs, outputs, scalars)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredPlan, segments, scratchBytes, digest)

// CBOR, because a compiler's message need not be UTF-8.
template <class Message>
std::string encode(const Message& message) {
  std::string bytes;
  nlohmann::json::to_cbor(nlohmann::json(message), bytes);
  return bytes;
}

template <class Message>
Message decode(std::string_view bytes) {
  return nlohmann::json::from_cbor(bytes.begin(), bytes.end()).get<Message>();
}

template std::string encode(const Request&);
template std::string encode(const Reply&);
template std::string encode(const StoredPlan&);
template std::string encode(const LoweredPlan&);
template Request decode(std::string_view);
template Reply decode(std::string_view);
template StoredPlan decode(std::string_view);

}  // namespace braze
