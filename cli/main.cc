// The weft command. Exit status: 0 done, 1 the model or data was refused or has faults, 2 wrong usage.
#include <CLI/CLI.hpp>

#include <iostream>
#include <new>

#include "base/error.h"
#include "base/limits.h"
#include "commands.h"
#include "inputs.h"

namespace weft::cli {
namespace {

constexpr int refused = 1;
constexpr int wrong_usage = 2;

CLI::Validator of_form(const char* form, bool (*matches)(const std::string&)) {
  return {
      [=](const std::string& text) { return matches(text) ? "" : format("expected {}, not {}", form, quote(text)); },
      ""};
}

void add_file_option(CLI::App& command, const char* flags, std::string& path, const char* help) {
  command.add_option(flags, path, help)
      ->type_name("FILE.npz")
      ->check(of_form("the name of a file", [](const std::string& text) { return !text.empty(); }));
}

void add_shape_option(CLI::App& command, std::vector<std::string>& shapes, const char* help) {
  command.add_option("--shape", shapes, help)
      ->type_name("NAME=1x3x224x224")
      ->allow_extra_args(false)
      ->check(of_form("NAME=1x3x224x224", [](const std::string& text) { return parse_shape(text).has_value(); }));
}

void add_model_argument(CLI::App& command, const char* name, std::string& path) {
  command.add_option(name, path, "An .onnx, .tosa, .webnn or .json file")->required()->type_name("");
}

void add_target_option(CLI::App& command, std::optional<tosa::Target>& target) {
  const auto parse = [&target](const std::string& text) {
    try {
      target = tosa::Target::parse(text);
    } catch (const Error& error) {
      throw CLI::ValidationError("--target", error.what());
    }
  };
  command.add_option_function<std::string>("--target", parse, "What a .tosa file may use; default: all of TOSA 1.0")
      ->type_name("PRO-INT,EXT-INT16,8K");
}

void add_context_options(CLI::App& command, ContextOptions& options) {
  command.add_option("--backend", options.backend, "Default: cpu; weft backends lists the others")->type_name("NAME");
  command
      .add_option_function<std::vector<std::string>>(
          "--backend-option",
          [&options](const std::vector<std::string>& pairs) {
            for (const std::string& pair : pairs)
              options.backend_options[pair.substr(0, pair.find('='))] = pair.substr(pair.find('=') + 1);
          },
          "One of the backend's own; may be repeated")
      ->type_name("strict=true")
      ->allow_extra_args(false)
      ->check(of_form("NAME=VALUE", [](const std::string& text) { return text.find('=') != std::string::npos; }));
  command
      .add_option_function<std::string>(
          "--device", [&options](const std::string& name) { options.device = parse_device_type(name); },
          "any (the default), cpu, gpu or npu; chooses the backend if none is named")
      ->type_name("TYPE")
      ->check(CLI::IsMember({"any", "cpu", "gpu", "npu"}).description(""));
  command.add_option("--device-index", options.device_index, "Among the devices of that type; default: 0")
      ->type_name("N");
  command
      .add_option_function<std::string>(
          "--power-preference",
          [&options](const std::string& name) { options.power_preference = parse_power_preference(name); },
          "default, high-performance or low-power; chooses the device if none is named")
      ->type_name("NAME")
      ->check(CLI::IsMember({"default", "high-performance", "low-power"}).description(""));
  command
      .add_option_function<std::string>(
          "--precision", [&options](const std::string& name) { options.precision = parse_precision(name); },
          "Default: standard; strict keeps to each formula, and bf16 trades digits for speed")
      ->type_name("NAME")
      ->check(CLI::IsMember({"standard", "strict", "bf16"}).description(""));
  command.add_option("--threads", options.threads, "Default: one for each processor")
      ->type_name("N")
      ->check(CLI::Range(0, max_threads).description(""));
}

void add_model_options(CLI::App& command, ModelOptions& options) {
  add_model_argument(command, "MODEL", options.model);
  add_file_option(command, "--inputs", options.archive, "Inputs, each under its name");
  command.add_option("-i,--input", options.arrays, "One input; may be repeated")
      ->type_name("NAME=FILE.npy")
      ->allow_extra_args(false)
      ->check(of_form("NAME=FILE.npy", [](const std::string& text) { return text.find('=') != std::string::npos; }));
  add_context_options(command, options.context);
}

int parse_and_run(int argc, char** argv) {
  CLI::App app("Runs neural networks.", "weft");
  app.set_version_flag("--version", "weft " WEFT_VERSION);
  app.require_subcommand(0, 1);

  RunOptions run_options;
  CLI::App& run_command = *app.add_subcommand("run", "Run a model once");
  add_model_options(run_command, run_options);
  add_file_option(run_command, "-o,--output", run_options.output,
                  "Where to write the outputs; else they are summarised");

  BenchOptions bench_options;
  CLI::App& bench_command = *app.add_subcommand("bench", "Time a model, on random inputs unless given others");
  add_model_options(bench_command, bench_options);
  add_shape_option(bench_command, bench_options.shapes, "The shape of a random input; may be repeated");
  bench_command.add_flag("--profile", bench_options.profile, "Time each step too");
  bench_command.add_flag("--json", bench_options.json, "Print JSON");

  ConvertOptions convert_options;
  CLI::App& convert_command = *app.add_subcommand("convert", "Write a model in another format");
  add_model_argument(convert_command, "IN", convert_options.source);
  convert_command.add_option("OUT", convert_options.target, "A .webnn, .json, .onnx, .tosa, .tflite or .mlir file")
      ->required()
      ->type_name("");
  add_shape_option(convert_command, convert_options.shapes, "Fix an input's shape; may be repeated");
  convert_command.add_option("--value", convert_options.values, "Make an input a constant; may be repeated")
      ->type_name("NAME=16000")
      ->allow_extra_args(false)
      ->check(of_form("NAME=16000", [](const std::string& text) { return parse_value(text).has_value(); }));

  CheckOptions check_options;
  CLI::App& check_command = *app.add_subcommand("check", "List what is invalid or unsupported in a model");
  add_model_argument(check_command, "MODEL", check_options.model);
  add_target_option(check_command, check_options.target);
  add_context_options(check_command, check_options.context);

  InspectOptions inspect_options;
  CLI::App& inspect_command = *app.add_subcommand("inspect", "Describe a model");
  add_model_argument(inspect_command, "MODEL", inspect_options.model);
  inspect_command.add_flag("--json", inspect_options.json, "Print JSON");

  const CLI::App& backends_command = *app.add_subcommand("backends", "List the backends, and why any is unavailable");

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty())
      throw CLI::RequiredError("a command, run, bench, convert, check, inspect or backends,");
  } catch (const CLI::Success& request) {  // For help or the version.
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    std::cerr << "weft: " << error.what() << "; see weft --help\n";
    return wrong_usage;
  }
  if (run_command.parsed()) run(run_options);
  if (bench_command.parsed()) bench(bench_options);
  if (convert_command.parsed()) convert(convert_options);
  if (inspect_command.parsed()) inspect(inspect_options);
  if (backends_command.parsed()) list_backends();
  const bool found_faults = check_command.parsed() && !check(check_options);
  if (!std::cout.flush()) fail(ErrorKind::io, "cannot write to standard output");
  return found_faults ? refused : 0;
}

}  // namespace
}  // namespace weft::cli

int main(int argc, char** argv) {
  try {
    return weft::cli::parse_and_run(argc, argv);
  } catch (const std::bad_alloc&) {
    std::cerr << "weft: out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << "weft: " << error.what() << '\n';
  }
  return weft::cli::refused;
}
