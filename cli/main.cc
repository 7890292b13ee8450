// The weft command. Exit status: 0 done, 1 the model or data was refused or has faults, 2 wrong usage.
#include <CLI/CLI.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>
#include <new>

#include "base/budget.h"
#include "base/error.h"
#include "base/format.h"
#include "base/limits.h"
#include "base/os/process.h"
#include "base/paths.h"
#include "commands.h"
#include "help.h"
#include "inputs.h"
#include "tools/progress.h"
#include "tools/text.h"

namespace weft::cli {
namespace {

constexpr int refused = 1;
constexpr int wrong_usage = 2;
constexpr const char* backend_group = "Backend options";

CLI::Validator of_form(const char* form, bool (*matches)(const std::string&)) {
  return {
      [=](const std::string& text) { return matches(text) ? "" : format("expected {}, not {}", form, quote(text)); },
      ""};
}

CLI::Option* add_path(CLI::App& command, const char* name, std::filesystem::path& path, const char* help) {
  return command.add_option_function<std::string>(
      name, [&path](const std::string& text) { path = path_of(text); }, help);
}

void add_file_option(CLI::App& command, const char* flags, const char* form, std::filesystem::path& path,
                     const char* help) {
  add_path(command, flags, path, help)
      ->type_name(form)
      ->check(of_form("the name of a file", [](const std::string& text) { return !text.empty(); }));
}

void add_fixing_options(CLI::App& command, std::vector<std::string>& shapes, std::vector<std::string>& values) {
  command.add_option("--shape", shapes, "An input's shape, or a named dimension's size; may be repeated")
      ->type_name("NAME=1x3x224x224")
      ->allow_extra_args(false)
      ->check(of_form("NAME=1x3x224x224", [](const std::string& text) { return parse_shape(text).has_value(); }));
  command.add_option("--value", values, "One number for all of an input; may be repeated")
      ->type_name("NAME=16000")
      ->allow_extra_args(false)
      ->check(of_form("NAME=NUMBER", [](const std::string& text) { return parse_value(text).has_value(); }));
}

void add_channel_option(CLI::App& command, const char* flag, std::vector<float>& numbers, const char* form,
                        const char* help) {
  command.add_option(flag, numbers, help)->type_name(form)->delimiter(',')->allow_extra_args(false);
}

// One of a few words, which `parse` knows.
template <class Choice>
void add_choice_option(CLI::App& command, const char* flag, Choice& choice, Choice (*parse)(std::string_view),
                       const std::vector<std::string>& words, const char* help) {
  const auto fault = [words](const std::string& text) {
    if (std::ranges::count(words, text) > 0) return std::string();
    return format("expected one of {}, not {}{}", join(words, ", "), quote(text), tools::suggestion(text, words));
  };
  command
      .add_option_function<std::string>(
          flag, [&choice, parse](const std::string& word) { choice = parse(word); }, help)
      ->type_name("NAME")
      ->check(CLI::Validator(fault, ""));
}

CLI::Option* add_model_path(CLI::App& command, const char* name, std::filesystem::path& path, const char* help) {
  return command
      .add_option_function<std::string>(
          name, [&path](const std::string& text) { path = model_path(text); }, help)
      ->type_name("");
}

void add_model_argument(CLI::App& command, const char* name, ModelFile& file) {
  add_model_path(command, name, file.path,
                 "An .onnx, .tflite, .tosa, .mlir, .webnn or .json file, or hf://owner/repo/file")
      ->required();
  command.add_option("--signature", file.signature, "Of a .tflite file; default: serving_default, or else the first")
      ->type_name("NAME");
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

void add_limit_option(CLI::App& command, Limits& limits) {
  const auto set = [&limits](const std::vector<std::string>& pairs) {
    for (const std::string_view pair : pairs) {
      const size_t sign = pair.find('=');
      uint64_t value = 0;
      if (sign == std::string_view::npos || !parse_number(pair.substr(sign + 1), value))
        throw CLI::ValidationError("--limit", format("expected NAME=NUMBER, not {}", quote(pair)));
      try {
        set_limit(limits, pair.substr(0, sign), value);
      } catch (const Error& error) {
        throw CLI::ValidationError("--limit", error.what());
      }
    }
  };
  command.add_option_function<std::vector<std::string>>("--limit", set, "What the model may ask for; may be repeated")
      ->type_name("loop_steps=1000")
      ->allow_extra_args(false);
}

void add_context_options(CLI::App& command, ContextOptions& options) {
  command.option_defaults()->group(backend_group);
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
  add_choice_option(command, "--device", options.device, parse_device_type, {"any", "cpu", "gpu", "npu"},
                    "any (the default), cpu, gpu or npu; chooses the backend if none is named");
  command.add_option("--device-index", options.device_index, "Among the devices of that type; default: 0")
      ->type_name("N");
  add_choice_option(command, "--power-preference", options.power_preference, parse_power_preference,
                    {"default", "high-performance", "low-power"},
                    "default, high-performance or low-power; chooses the device if none is named");
  add_choice_option(command, "--precision", options.precision, parse_precision, {"standard", "strict", "bf16"},
                    "Default: standard; strict keeps to each formula, and bf16 trades digits for speed");
  command.add_option("--threads", options.threads, "Default: one for each processor")
      ->type_name("N")
      ->check(CLI::Range(0, max_threads).description(""));
  command.option_defaults()->group(command.get_help_ptr()->get_group());
}

void add_model_options(CLI::App& command, ModelOptions& options) {
  add_model_argument(command, "MODEL", options.model);
  add_file_option(command, "--inputs", "FILE.npz", options.archive, "Inputs, each under its name");
  command.add_option("-i,--input", options.files, "One input, from .npy, PNG, JPEG, WAV or FLAC; may be repeated")
      ->type_name("NAME=FILE")
      ->allow_extra_args(false)
      ->check(of_form("NAME=FILE", [](const std::string& text) { return text.find('=') != std::string::npos; }));
  add_channel_option(command, "--mean", options.normalization.means, "0.485,0.456,0.406",
                     "Subtracted from a picture's values, which are from 0 to 1");
  add_channel_option(command, "--std", options.normalization.deviations, "0.229,0.224,0.225",
                     "What they are then divided by");
  add_fixing_options(command, options.shapes, options.values);
  add_context_options(command, options.context);
}

void add_options(CLI::App& command, RunOptions& options) {
  add_model_options(command, options);
  command
      .add_option("--output", options.tensors, "Any tensor or node, in place of the model's outputs; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
  add_file_option(command, "-o", "FILE.npz", options.output, "Where to write the outputs; else they are summarised");
}

void add_options(CLI::App& command, BenchOptions& options) {
  add_model_options(command, options);
  command.add_flag("--profile", options.profile, "Time each step too, and list the slowest nodes");
  add_file_option(command, "--trace", "FILE.json", options.trace, "Write the steps of ten runs, for Perfetto");
  command.add_flag("--json", options.json, "Print JSON");
}

void add_options(CLI::App& command, InspectOptions& options) {
  add_model_options(command, options);
  add_file_option(command, "--html", "FILE.html", options.page, "Write a page that draws the graph");
  command.add_flag("--profile", options.profile, "Time each node too, and colour the page by it");
  command.add_flag("--json", options.json, "Print JSON");
  command.add_flag("--ir", options.ir, "Print the graph after the backend's passes");
  command.add_flag("--plan", options.plan, "Print the steps, and why any fusion declined");
  command.callback([&options] {
    if ((options.ir || options.plan) && (options.json || options.profile || !options.page.empty()))
      throw CLI::ValidationError("--ir and --plan do not go with --html, --json or --profile");
  });
}

void add_options(CLI::App& command, DiffOptions& options) {
  add_model_options(command, options);
  add_model_path(command, "SECOND", options.second_model,
                 "A model to compare with the first, such as its quantised form");
  command
      .add_option("--against", options.against,
                  "The backend that is taken to be right; for one model, reference by default")
      ->type_name("NAME");
  command.add_flag("--json", options.json, "Print JSON");
  const auto set_tolerance = [&options](double share) {
    if (!std::isfinite(share) || share < 0) throw CLI::ValidationError("--tolerance", "expected a number from 0 up");
    options.tolerance = share;
  };
  command
      .add_option_function<double>("--tolerance", set_tolerance,
                                   "A share of a tensor's largest value; default: 0.001 for float32")
      ->type_name("SHARE");
}

void add_options(CLI::App& command, ConvertOptions& options) {
  add_model_argument(command, "IN", options.source);
  add_path(command, "OUT", options.target, "A .webnn, .json, .onnx, .tosa, .tosa.mlir, .tflite or .mlir file")
      ->required()
      ->type_name("");
  add_fixing_options(command, options.shapes, options.values);
  command.add_flag("--integer-io", options.has_integer_ports,
                   "Leave out the first quantisation and the last dequantisation");
}

void add_options(CLI::App& command, QuantizeOptions& options) {
  add_model_argument(command, "IN", options.source);
  add_path(command, "OUT", options.target, "An .onnx file")->required()->type_name("");
  add_file_option(command, "--calibration", "FILE.npz", options.calibration, "Static int8, from samples of each input");
  command.add_flag("--dynamic", options.is_dynamic, "Dynamic int8, which needs no samples");
  CLI::Option* weights =
      command.add_option("--weights", options.weights, "Only the weights, by blocks: int4 or int8")
          ->type_name("TYPE")
          ->check(of_form("int4 or int8", [](const std::string& text) { return text == "int4" || text == "int8"; }));
  command.add_option("--block-size", options.block_size, "How many weights share a scale; default: 32")
      ->type_name("N")
      ->check(CLI::Range(1, 1 << 30).description(""))
      ->needs(weights);
  command
      .add_option("--worst-in-float", options.worst_in_float, "Leave the N layers with the greatest errors in float")
      ->type_name("N")
      ->check(CLI::Range(0, 1 << 30).description(""));
  command.add_option("--float-layer", options.named_in_float, "Leave this layer in float; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
  add_fixing_options(command, options.shapes, options.values);
  command.callback([&options] {
    const std::array modes{!options.calibration.empty(), options.is_dynamic, !options.weights.empty()};
    if (std::ranges::count(modes, true) != 1)
      throw CLI::ValidationError("expected one of --calibration, --dynamic and --weights");
  });
}

void add_options(CLI::App& command, CheckOptions& options) {
  add_model_argument(command, "MODEL", options.model);
  add_target_option(command, options.target);
  add_context_options(command, options.context);
}

template <class Options>
const CLI::App& add_command(CLI::App& app, const char* name, const char* purpose, Options& options, Limits& limits) {
  CLI::App& command = *app.add_subcommand(name, purpose)->footer(examples_of(name));
  add_options(command, options);
  add_limit_option(command, limits);
  return command;
}

std::string manual_of(const CLI::App& app) {
  std::vector<CommandHelp> commands;
  std::vector<OptionHelp> backend_options;
  for (const CLI::App* command : app.get_subcommands({})) {
    CommandHelp& help = commands.emplace_back(CommandHelp{command->get_name(), "", command->get_description()});
    for (const CLI::Option* option : command->get_options()) {
      const std::string name = option->get_name(option->get_positional(), !option->get_positional());
      const OptionHelp entry{format("{} {}", name, option->get_type_name()), option->get_description()};
      if (option->get_positional()) help.operands += option->get_required() ? " " + name : " [" + name + "]";
      if (option->get_group() != backend_group) {
        if (option != command->get_help_ptr()) help.options.push_back(entry);
      } else if (commands.size() == 1) {
        backend_options.push_back(entry);
      }
    }
  }
  return manual_page(WEFT_VERSION, commands, backend_options);
}

// For the first argument that the parser could not place.
std::string suggestion_for_stray(const CLI::App& app) {
  const std::vector<std::string> strays = app.remaining(true);
  if (strays.empty()) return "";
  const CLI::App& command = app.get_subcommands().empty() ? app : *app.get_subcommands().front();
  std::vector<std::string> names;
  for (const CLI::App* inner : command.get_subcommands({})) names.push_back(inner->get_name());
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  return tools::suggestion(strays[0].substr(0, strays[0].find('=')), names);
}

// The parser would list the arguments behind a wrong command too, and in reverse.
std::string fault_of(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<std::string> strays = app.remaining();
  const bool is_command = !strays.empty() && !strays[0].starts_with('-');
  return is_command ? format("there is no command {}", quote(strays[0])) : error.what();
}

int report_wrong_usage(const CLI::App& app, const CLI::ParseError& error) {
  const std::string message = fault_of(app, error) + suggestion_for_stray(app);
  const std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + ' ';
  std::cerr << format("weft: {}{}\n", message, message.ends_with('?') ? "" : format("; see weft {}--help", command));
  return wrong_usage;
}

int parse_and_run(const std::vector<std::string>& arguments) {
  CLI::App app("Runs neural networks.", "weft");
  app.allow_windows_style_options(false);  // Or a path that starts with a slash would be an option there.
  app.set_version_flag("--version", "weft " WEFT_VERSION);
  const CLI::Option& manual = *app.add_flag("--manual")->description("Print the manual page, for man -l -");
  app.require_subcommand(0, 1)->footer(examples_of(""));

  Limits limits;
  RunOptions run_options;
  BenchOptions bench_options;
  InspectOptions inspect_options;
  DiffOptions diff_options;
  ConvertOptions convert_options;
  QuantizeOptions quantize_options;
  CheckOptions check_options;
  const CLI::App& run_command = add_command(app, "run", "Run a model once", run_options, limits);
  const CLI::App& bench_command =
      add_command(app, "bench", "Time a model, on random inputs unless given others", bench_options, limits);
  const CLI::App& inspect_command =
      add_command(app, "inspect", "Describe a model, or draw it", inspect_options, limits);
  const CLI::App& diff_command =
      add_command(app, "diff", "Find the first node at which two backends or two models depart", diff_options, limits);
  const CLI::App& convert_command =
      add_command(app, "convert", "Write a model in another format", convert_options, limits);
  const CLI::App& quantize_command =
      add_command(app, "quantize", "Write a model in int8 or int4", quantize_options, limits);
  const CLI::App& check_command =
      add_command(app, "check", "List what is invalid or unsupported in a model", check_options, limits);
  const CLI::App& backends_command =
      *app.add_subcommand("backends", "List the backends, and why any is unavailable")->footer(examples_of("backends"));

  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend() - 1));  // It takes them from the back.
    if (app.get_subcommands().empty() && manual.empty())
      throw CLI::RequiredError("a command (run, bench, inspect, diff, convert, quantize, check or backends)");
  } catch (const CLI::Success& request) {  // For help or the version.
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return report_wrong_usage(app, error);
  }
  if (!manual.empty()) std::cout << manual_of(app);
  tools::Progress::enable();
  const WithinBudget scope(limits);
  if (run_command.parsed()) run(run_options);
  if (bench_command.parsed()) bench(bench_options);
  if (inspect_command.parsed()) inspect(inspect_options);
  if (convert_command.parsed()) convert(convert_options);
  if (quantize_command.parsed()) quantize_model(quantize_options);
  if (backends_command.parsed()) list_backends();
  const bool found_faults =
      (check_command.parsed() && !check(check_options)) || (diff_command.parsed() && !diff(diff_options));
  if (!std::cout.flush()) fail(ErrorKind::io, "cannot write to standard output");
  return found_faults ? refused : 0;
}

}  // namespace
}  // namespace weft::cli

int main(int argc, char** argv) {
  try {
    return weft::cli::parse_and_run(weft::os::start_command(argc, argv));
  } catch (const std::bad_alloc&) {
    std::cerr << "weft: out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << "weft: " << error.what() << '\n';
  }
  return weft::cli::refused;
}
