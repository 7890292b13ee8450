// This process, its environment and its children.
#pragma once

#include <chrono>
#include <ctime>
#include <optional>
#include <string>
#include <vector>

#include "base/function_ref.h"

namespace weft::os {

int process_id();

// For a command's `main`: gives its arguments, and has the terminal show UTF-8 until the process ends.
std::vector<std::string> start_command(int count, char** arguments);

// Of the environment. One that is empty counts as absent.
std::optional<std::string> variable(const char* name);
void set_variable(const char* name, const char* value);

bool is_standard_error_a_terminal();

std::tm local_time();
// A monotonic clock that is good to 16 ms or better, and quicker to read than steady_clock.
std::chrono::nanoseconds rough_time();

// How many forks lie between this process and the one that first asked.
int forks_so_far();

// Runs `work` in a fork, whose standard output and error go nowhere. Gives its answer, or nothing if the fork died
// first. Only for a process of one thread. Windows has no forks, and runs it in this process.
std::optional<std::string> answer_of_child(FunctionRef<std::string()> work);

}  // namespace weft::os
