#include "base/error.h"

#include <memory>
#include <ranges>

namespace weft {
namespace {

// Error's layout is part of the ABI, so the parts travel in a subclass. Copying an exception must not throw.
struct StructuredError : Error {
  StructuredError(const ErrorParts& parts, const std::string& message)
      : Error(parts.kind, message), parts(std::make_shared<const ErrorParts>(parts)) {}

  std::shared_ptr<const ErrorParts> parts;
};

}  // namespace

std::string to_string(const ErrorContext& context) {
  return context.label.empty() ? context.subject : format("{} {}", context.subject, quote(context.label));
}

ErrorParts::ErrorParts(const Error& error) : kind(error.kind()), cause(error.what()) {
  if (const auto* structured = dynamic_cast<const StructuredError*>(&error)) *this = *structured->parts;
}

bool ErrorParts::is_within(const ErrorContext& context) const {
  return !contexts.empty() && to_string(contexts.back()) == to_string(context);
}

void ErrorParts::raise() const {
  std::string message;
  for (const ErrorContext& context : std::views::reverse(contexts)) message += to_string(context) + ": ";
  throw StructuredError(*this, message + cause);
}

void ErrorParts::raise_within(ErrorContext context) {
  contexts.push_back(std::move(context));
  raise();
}

}  // namespace weft
