// <windows.h>, and what this folder's files share.
#pragma once

#define NOMINMAX
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
// This needs that first.
#include <shellapi.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "base/paths.h"

namespace weft::os {

// A path holds UTF-16 here, so it does the converting.
inline std::wstring widened(std::string_view text) { return path_of(text).native(); }
inline std::string narrowed(std::wstring_view text) { return utf8_of(text); }

// What the system has allocated.
struct LocalDeleter {
  void operator()(void* block) const { LocalFree(block); }
};
using Local = std::unique_ptr<void, LocalDeleter>;

// Calls `fill(buffer, size)`, which gives the text's length if it fits, and otherwise `size` or more.
template <class Fill>
std::wstring text_from(const Fill& fill) {
  for (std::wstring text(MAX_PATH, 0);; text.resize(2 * text.size())) {
    const DWORD length = fill(text.data(), static_cast<DWORD>(text.size()));
    if (length < text.size()) return text.substr(0, length);
  }
}

}  // namespace weft::os
