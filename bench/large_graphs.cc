// How the processor time of each thing that is done with a graph grows when the graph has ten times the nodes.
// Usage: large_graphs FOLDER [NODES [GRAPH]], where FOLDER takes the files and NODES is the larger count.
#include "stress/large_graphs.h"

#include <ctime>
#include <iostream>

#include "base/format.h"

namespace weft {
namespace {

struct Phase {
  std::string name;
  double seconds;
};

std::vector<Phase> time_phases(const stress::LargeGraph& graph, int nodes, const std::filesystem::path& folder) {
  std::vector<Phase> phases;
  stress::go_through(graph, nodes, folder, [&](const std::string& name, FunctionRef<void()> phase) {
    const std::clock_t start = std::clock();
    phase();
    phases.push_back({name, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC});
  });
  return phases;
}

void compare(const stress::LargeGraph& graph, int nodes, const std::filesystem::path& folder) {
  const std::vector<Phase> small = time_phases(graph, nodes / 10, folder);
  const std::vector<Phase> large = time_phases(graph, nodes, folder);
  for (size_t number = 0; number < large.size(); ++number) {
    const auto& [name, seconds] = large[number];
    std::cout << format("| {} | {} | {:.3f} | {:.1f} |\n", graph.name, name, seconds, seconds / small[number].seconds);
  }
  std::cout << std::flush;
}

}  // namespace
}  // namespace weft

int main(int count, char** arguments) try {
  if (count < 2) throw std::invalid_argument("give a folder for the files");
  const int nodes = count > 2 ? std::stoi(arguments[2]) : 100'000;
  std::filesystem::create_directories(arguments[1]);
  std::cout << weft::format("| Graph | Phase | Seconds for {} nodes | Times those for a tenth |\n", nodes)
            << "| --- | --- | ---: | ---: |\n";
  for (const weft::stress::LargeGraph& graph : weft::stress::large_graphs()) {
    if (count <= 3 || graph.name == arguments[3]) weft::compare(graph, nodes, arguments[1]);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
