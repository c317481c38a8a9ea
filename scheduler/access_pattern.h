#pragma once

#include <cstdint>
#include <optional>

#include "scheduler/window.h"
#include "scheduler/work.h"

namespace braze {

/// How an address moves as some dimensions, merged in the Work's order, are stepped through.
struct AccessPattern {
  AccessPattern() = default;
  AccessPattern(const Work& work, const Access& access, DimSet dims);

  /// How many of `vector` neighbouring positions one instruction serves: all of them, or one.
  [[nodiscard]] bool serves(int64_t vector) const;
  /// Whether they are neighbours in memory, so that a load can cut them from two vectors.
  [[nodiscard]] bool servesUnaligned(int64_t vector) const;
  [[nodiscard]] bool isDense() const { return stride == 1; }

  bool varies = false;
  int64_t stride = 0;  ///< in elements, at the first step
  int64_t run = 1;     ///< the steps that keep that stride
  int breaks = 0;      ///< the places where the stride changes; each costs a division
  int elementBytes = 1;
  int alignment = 1;  ///< in bytes, of the start of every run

 private:
  [[nodiscard]] bool staysInRun(int64_t vector) const { return breaks == 0 || run % vector == 0; }
};

/// Whether the address moves least along `dims`, and so little that neighbours share a sector: the
/// tensor is dense there, or a slice with a step.
[[nodiscard]] bool runsAlong(const Work& work, const Access& access, DimSet dims);

/// Whether all rows follow each other from an aligned start, as Schedule::peel takes them to.
[[nodiscard]] bool isAlignedByPeeling(const Work& work, const Access& access, int64_t vector);

/// What a thread loads for `vector` neighbouring positions of `dims`, if a Window serves them.
[[nodiscard]] std::optional<Window> windowFor(const Work& work, const Access& access, DimSet dims,
                                              int64_t vector);

}  // namespace braze
