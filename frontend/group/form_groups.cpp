#include "frontend/group/form_groups.h"

#include <memory>
#include <utility>

#include "frontend/graph/outline.h"

namespace braze::frontend {

void makeOpaque(Instruction& instruction, const std::string& reason) {
  instruction.role = Role::Opaque;
  instruction.writes |= kProgramOrder;
  instruction.whyDeclined = reason;
}

Routine formGroups(Routine routine, GroupOptions options) {
  const std::vector<Phase> phases = arrangeInPhases(routine);
  routine = outline(std::move(routine), phases, [&](Instruction& call, Routine body) {
    call.name = "braze::group";
    call.group = std::make_shared<Group>(std::move(body), options);
    call.call = [group = call.group](Stack& stack) { group->run(stack); };
  });
  for (Instruction& instruction : routine.instructions) {
    for (Routine& block : instruction.blocks) block = formGroups(std::move(block), options);
  }
  return routine;
}

}  // namespace braze::frontend
