// Every file of gemm kernels, the widest instructions first. This one list feeds the choice of kernel, the option
// `gemm_kernel`, the differential tests and the benchmark of kernels.
//
// To add kernels, write NAME.cc in this folder, which defines NAME_gemm, and add its row here. avx_vnni.cc is the
// smallest example. For a pair of types, the first kernel that the processor has fixes the layout of the weights.
// CONTRIBUTING.md says what a new pair of types needs besides.
#ifdef __x86_64__
#if WEFT_WITH_AVX512
WEFT_GEMM_KERNELS(amx)
WEFT_GEMM_KERNELS(avx512)
#endif
#if WEFT_WITH_AVX_VNNI
WEFT_GEMM_KERNELS(avx_vnni)
#endif
#if WEFT_WITH_AVX2
WEFT_GEMM_KERNELS(avx2)
#endif
#if WEFT_WITH_SSE4
WEFT_GEMM_KERNELS(sse4)
#endif
#elif defined(__aarch64__)
WEFT_GEMM_KERNELS(neon)
#endif
#if WEFT_WITH_PORTABLE
WEFT_GEMM_KERNELS(portable)
#endif
