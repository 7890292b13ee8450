#include "help.h"

#include <array>

#include "base/format.h"

namespace weft::cli {
namespace {

struct Example {
  std::string_view command;
  std::string_view arguments;
  std::string_view purpose;
};

// `weft --help` shows the first example of each command.
constexpr auto examples = std::to_array<Example>({
    {"run", "model.onnx", "Try a model on random inputs"},
    {"run", "model.onnx --inputs inputs.npz -o outputs.npz", "Run it on your own, and save its outputs"},
    {"run", "vision.onnx -i image=photo.jpg --mean 0.5 --std 0.5", "Run it on a picture"},
    {"run", "model.onnx -i x=x.npy --output hidden", "Look at an inner tensor"},
    {"bench", "model.onnx --profile", "Find the slowest layer"},
    {"bench", "model.onnx --shape x=8x3 --threads 1", "Time one size on one thread"},
    {"bench", "model.onnx --trace trace.json", "Write a trace for Perfetto"},
    {"inspect", "model.onnx", "See what is in a model"},
    {"inspect", "model.onnx --html model.html --profile", "Draw it, coloured by time"},
    {"inspect", "model.onnx --plan", "See which kernels run, and what was not fused"},
    {"diff", "model.onnx", "Find where the CPU engine departs from the plain loops"},
    {"diff", "model.onnx --inputs inputs.npz --precision bf16 --against cpu", "See what bfloat16 costs on your data"},
    {"diff", "model.onnx other.onnx --inputs inputs.npz", "Compare two models, such as float and int8"},
    {"convert", "model.onnx model.tosa --shape x=1x3", "Write TOSA, at fixed sizes"},
    {"quantize", "model.onnx int8.onnx --calibration inputs.npz", "Quantise it, from samples of its inputs"},
    {"quantize", "model.onnx int8.onnx --dynamic --worst-in-float 1", "Or with none, and spare the worst layer"},
    {"quantize", "model.onnx int4.onnx --weights int4", "Shrink only its weights"},
    {"check", "model.onnx", "See whether weft can run a model"},
    {"backends", "", "See which backends work here"},
});

std::string command_line(const Example& example) {
  return format("weft {}{}{}", example.command, example.arguments.empty() ? "" : " ", example.arguments);
}

// In roff a bare '-' is a hyphen, which cannot be pasted into a shell.
std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char character : text) escaped += character == '-' ? "\\-" : std::string(1, character);
  return escaped;
}

std::string entry(std::string_view term, std::string_view meaning) {
  return format(".TP\n\\fB{}\\fP\n{}\n", roff(term), roff(meaning));
}

std::string entries(const std::vector<OptionHelp>& options) {
  std::string text;
  for (const auto& [usage, meaning] : options) text += entry(usage, meaning);
  return text;
}

}  // namespace

std::string examples_of(std::string_view command) {
  std::string text = "Examples:";
  std::string_view previous;
  for (const Example& example : examples) {
    if (command.empty() ? example.command != previous : example.command == command)
      text += format("\n  # {}\n  {}", example.purpose, command_line(example));
    previous = example.command;
  }
  return text;
}

std::string manual_page(std::string_view version, const std::vector<CommandHelp>& commands,
                        const std::vector<OptionHelp>& backend_options) {
  std::string page = format(".TH WEFT 1 \"\" \"weft {}\"\n.nh\n.ad l\n", version);
  page += ".SH NAME\nweft \\- run, time, inspect, compare and convert neural networks\n.SH SYNOPSIS\n.nf\n";
  for (const CommandHelp& command : commands)
    page +=
        format("\\fBweft {}\\fP{}{}\n", command.name, command.operands, command.options.empty() ? "" : " [OPTIONS]");
  page +=
      ".fi\n.SH DESCRIPTION\nA model is an ONNX, TensorFlow Lite, TOSA or WebNN file. Inputs are NumPy's files, "
      "pictures or sounds.\n"
      "Results go to standard output, and messages to standard error.\nLong work shows its progress on a terminal.\n"
      ".SH COMMANDS\n";
  for (const CommandHelp& command : commands)
    page += format(".SS weft {}\n{}.\n{}", command.name, roff(command.purpose), entries(command.options));
  page += ".SH BACKEND OPTIONS\nOf run, bench, inspect, diff and check.\n" + entries(backend_options);
  page +=
      ".SH EXIT STATUS\n" + entry("0", "Done") +
      entry(
          "1",
          "The model or the data was refused, check or diff found something, or a file could not be read or written") +
      entry("2", "Wrong usage") + ".SH EXAMPLES\n";
  for (const Example& example : examples) page += entry(command_line(example), example.purpose);
  return page;
}

}  // namespace weft::cli
