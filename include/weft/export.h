// Marks the symbols that the library exports. All others are hidden.
#pragma once

#ifdef __GNUC__
#define WEFT_API __attribute__((visibility("default")))
#else
#define WEFT_API  // MSVC calls a DLL's functions through its import library.
#endif
