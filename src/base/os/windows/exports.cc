// weft.dll exports all that is not hidden. Under zig that would include these of the C runtime, and a program that
// linked the import library might then call the DLL's `atexit` for its own.
asm(R"(.section .drectve, "yni"
       .ascii " -exclude-symbols:atexit,_CRT_INIT,__mingw_module_is_dll,unw_getcontext,__unw_getcontext"
       .text)");
