# It measures this machine, so it is compiled for this machine.
add_executable(bench_peak peak.cc)
set_target_properties(bench_peak PROPERTIES OUTPUT_NAME peak)
target_compile_options(bench_peak PRIVATE -O2 -march=native -ffp-contract=fast)
target_link_libraries(bench_peak PRIVATE weft_internal Threads::Threads)

add_library(bench_gpu MODULE gpu/runner.cc)
target_link_libraries(bench_gpu PRIVATE weft::static)

add_executable(bench_tilings gpu/tilings.cc)
set_target_properties(bench_tilings PROPERTIES OUTPUT_NAME tilings)
target_link_libraries(bench_tilings PRIVATE weft_internal)

add_executable(bench_two_nodes two_nodes.cc)
set_target_properties(bench_two_nodes PROPERTIES OUTPUT_NAME two_nodes)
target_link_libraries(bench_two_nodes PRIVATE weft_internal)

add_executable(bench_large_graphs large_graphs.cc ../tests/stress/large_graphs.cc)
set_target_properties(bench_large_graphs PROPERTIES OUTPUT_NAME large_graphs)
target_include_directories(bench_large_graphs PRIVATE ../tests)
target_link_libraries(bench_large_graphs PRIVATE weft_internal)
target_compile_options(bench_large_graphs PRIVATE -O0)

find_package(benchmark REQUIRED)
add_executable(bench_gemm_kernels gemm_kernels.cc)
set_target_properties(bench_gemm_kernels PROPERTIES OUTPUT_NAME gemm_kernels)
target_include_directories(bench_gemm_kernels PRIVATE ../tests)
target_link_libraries(bench_gemm_kernels PRIVATE weft_internal benchmark::benchmark)
