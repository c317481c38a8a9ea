#include "runtime/tuning/tune_program.h"

#include "runtime/faults.h"
#include "runtime/options.h"
#include "runtime/program_state.h"
#include "runtime/system/exit_guard.h"
#include "runtime/tuning/search_log.h"
#include "runtime/tuning/winners.h"
#include "runtime/tuning/worker_measurer.h"

namespace braze {
namespace {

SearchResult searchAndAdopt(Program::State& program) {
  const Fusion& fusion = program.fusion();
  Device& device = program.device();
  // The exit of the process waits for work that is done here, but not for the worker.
  std::optional<ExitGuard> guard(std::in_place);
  if (program.isTuned() || program.adoptStoredWinner()) return {};
  const std::vector<Segmentation> space = searchSpace(fusion, device.description());
  guard.reset();

  WorkerMeasurer measurer(plainProblem(fusion, device.description()), device);
  SearchResult result = search(space, measurer);

  guard.emplace();
  dump("tuning", [&] { return describeSearch(fusion, space, result); });
  if (result.winner) {
    Winner winner{planOf(*result.winner, space)};
    winner.lowered = lowerPlan(winner.plan, device.description());
    storeWinner(fusion, device, winner);
    program.adoptWinner(std::move(winner.plan), winner.lowered);
  }
  return result;
}

}  // namespace

SearchResult tuneProgram(Program::State& program) {
  try {
    return searchAndAdopt(program);
  } catch (const ExitingError&) {
    return {};
  } catch (const std::exception& error) {
    // Sizes in the message would make a new warning of each.
    const std::string cause = error.what();
    warnOnce("tuning " + cause.substr(0, cause.find_first_of("0123456789")),
             "a kernel is left untuned, because " + cause);
    return {};
  }
}

}  // namespace braze
