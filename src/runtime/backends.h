// The choice of backend and device: one rule for every API.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "backends/backend.h"
#include "weft/context_options.h"
#include "weft/thread_pool.h"

namespace weft::runtime {

// In order of preference.
std::vector<std::string_view> backend_names();

// What its option skip_rewrites may name.
std::vector<std::string_view> optional_rewrites(std::string_view backend);

// Whether a forked process can go on using the backend that its parent made with these options. It lacks the threads
// and the devices of drivers and vendors' runtimes.
bool survives_fork(const ContextOptions& options, std::string_view device);

// The first device of each type on which the backend starts; or it throws, with the reason why there is none. This
// loads drivers and vendors' libraries for good, and they may print. So call it in a process that is then discarded.
std::vector<std::string> working_devices(std::string_view backend);

// Puts the backend's name in `options`, if they have none. Throws if what they ask for cannot run: nothing else is ever
// put in its place.
std::shared_ptr<Backend> make_backend(ContextOptions& options, const ThreadPool& pool = {});

}  // namespace weft::runtime
