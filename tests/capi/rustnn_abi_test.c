// The numbers that programs linked against rustnn have compiled in. rustnn_operations_test.c has the operations'.
#include <stddef.h>

#include "rustnn_fixture.h"

// Enumerators in order from 0, in an enum of four bytes.
#define NUMBERED(type, ...)                                                                         \
  do {                                                                                              \
    const type values[] = {__VA_ARGS__};                                                            \
    CHECK(sizeof(type) == 4);                                                                       \
    for (size_t index = 0; index < sizeof values / 4; ++index) CHECK(values[index] == (type)index); \
  } while (0)

#define FIELD(type, field, offset, size) \
  CHECK(offsetof(struct type, field) == (offset) && sizeof(((type*)0)->field) == (size))

static void test_enums(void) {
  NUMBERED(enum RustnnStatus, RustnnStatus_Success, RustnnStatus_NullPointer, RustnnStatus_InvalidUtf8,
           RustnnStatus_InvalidArgument, RustnnStatus_Error, RustnnStatus_Panic);
  NUMBERED(enum RustnnDataType, RustnnDataType_Float32, RustnnDataType_Float16, RustnnDataType_Int32,
           RustnnDataType_Uint32, RustnnDataType_Int64, RustnnDataType_Uint64, RustnnDataType_Int8,
           RustnnDataType_Uint8, RustnnDataType_Int4, RustnnDataType_Uint4, RustnnDataType_Bfloat16,
           RustnnDataType_Float8e4m3);
  NUMBERED(enum RustnnPowerPreference, RustnnPowerPreference_Default, RustnnPowerPreference_HighPerformance,
           RustnnPowerPreference_LowPower);
  NUMBERED(enum RustnnBackend, RustnnBackend_Automatic, RustnnBackend_Onnx, RustnnBackend_Trtx, RustnnBackend_Coreml,
           RustnnBackend_Litert, RustnnBackend_Cann);
  NUMBERED(enum RustnnDeviceType, RustnnDeviceType_Cpu, RustnnDeviceType_Gpu, RustnnDeviceType_Npu);
  CHECK(sizeof(enum RustnnUnaryOperation) == 4);
  CHECK(sizeof(enum RustnnBinaryOperation) == 4);
  CHECK(sizeof(enum RustnnTernaryOperation) == 4);
}

static void test_layouts(void) {
  CHECK(sizeof(RustnnBackendDevice) == 16);
  FIELD(RustnnBackendDevice, backend, 0, 4);
  FIELD(RustnnBackendDevice, device_type, 4, 4);
  FIELD(RustnnBackendDevice, device_index, 8, 8);
  CHECK(sizeof(RustnnTrtxOptions) == 4);
  FIELD(RustnnTrtxOptions, engine_caching, 0, 1);
  FIELD(RustnnTrtxOptions, runtime_cache, 1, 1);
  FIELD(RustnnTrtxOptions, fail_on_cache_miss, 2, 1);
  FIELD(RustnnTrtxOptions, cuda_graphs, 3, 1);
  CHECK(sizeof(RustnnOptions) == 4);
  FIELD(RustnnOptions, trtx, 0, 4);
  CHECK(sizeof(RustnnContextOptions) == 40);
  FIELD(RustnnContextOptions, power_preference, 0, 4);
  FIELD(RustnnContextOptions, accelerated, 4, 1);
  FIELD(RustnnContextOptions, backend_hint, 8, 4);
  FIELD(RustnnContextOptions, has_device_hint, 12, 1);
  FIELD(RustnnContextOptions, device_hint, 16, 16);
  FIELD(RustnnContextOptions, has_rustnn_options, 32, 1);
  FIELD(RustnnContextOptions, rustnn_options, 33, 4);
  CHECK(sizeof(RustnnOperatorOptions) == 8);
  FIELD(RustnnOperatorOptions, label, 0, 8);
  CHECK(sizeof(RustnnNamedOperand) == 16);
  FIELD(RustnnNamedOperand, name, 0, 8);
  CHECK(offsetof(RustnnNamedOperand, operand) == 8);
  CHECK(sizeof(RustnnNamedTensor) == 16);
  FIELD(RustnnNamedTensor, name, 0, 8);
  CHECK(offsetof(RustnnNamedTensor, tensor) == 8);
}

void test_abi(void) {
  start_case("ABI");
  test_enums();
  test_layouts();
}
