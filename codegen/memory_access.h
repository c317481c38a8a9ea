// The statements that move a register tile to and from memory, as wide as can be proved safe.
#pragma once

#include <string>
#include <vector>

#include "codegen/kernel.h"
#include "codegen/loops.h"

namespace braze {

/// A register tile as an array of packs.
struct PackedTile {
  std::vector<int> outer;    ///< the loops that index the array
  int lane = -1;             ///< the loop that runs along one pack, if any
  bool isUnaligned = false;  ///< each pack is cut from the vectors around it

  /// The tile of a Read or Write: packed along a vectorised loop for which memory is dense and
  /// aligned.
  static PackedTile of(const Value& access, const Buffer& buffer, const Loops& loops);
  /// The tile over `tile`, packed along `lane`.
  static PackedTile of(std::vector<int> tile, int lane);

  [[nodiscard]] int64_t width(const Loops& loops) const;
  [[nodiscard]] std::vector<int> laneLoops() const;
  /// The current pack of the array `name`, and the current value in it.
  [[nodiscard]] std::string pack(const std::string& name, const Loops& loops) const;
  [[nodiscard]] std::string element(const std::string& name, const Loops& loops) const;
  [[nodiscard]] Declare declare(const std::string& name, DataType dtype, const Loops& loops) const;

  bool operator==(const PackedTile&) const = default;
};

/// A vectorised loop along which `access` moves to the next element, or -1.
[[nodiscard]] int denseLane(const Value& access, const Loops& loops);

/// `name` with a subscript for each of `tile`.
[[nodiscard]] std::string subscripted(std::string name, const std::vector<int>& tile,
                                      const Loops& loops);

/// Moves the current pack of `tile`, called `pack`, from memory for a Read or to it for a Write.
[[nodiscard]] Block transferPack(const Value& access, const Buffer& buffer, const PackedTile& tile,
                                 const std::string& pack, const Loops& loops);

/// What loads an unaligned tile into the array `name`.
struct UnalignedLoad {
  Statement declare;
  Statement start;  ///< the current pack
  Block finish;     ///< waits for them all
};
[[nodiscard]] UnalignedLoad loadUnaligned(const Value& read, const Buffer& buffer,
                                          const PackedTile& tile, const std::string& name,
                                          const Loops& loops);

/// Has L2 fetch the tile of `read`, whose neighbours along ThreadX lie in one line.
[[nodiscard]] Block prefetchRows(const Value& read, const Buffer& buffer, const Loops& loops);

}  // namespace braze
