#include "backends/onnxruntime/devices.h"

#include <span>

#include "base/format.h"

namespace weft::onnxruntime {

SettingLists::SettingLists(const Settings& settings) {
  for (const auto& [key, value] : settings) {
    keys.push_back(key);
    values.push_back(value.c_str());
  }
}

std::vector<ListedDevice> list_devices(const Api& api, DeviceType type) {
  const int hardware_type = type == DeviceType::gpu ? 1 : (type == DeviceType::npu ? 2 : 0);
  const Handle* all = nullptr;
  size_t count = 0;
  api.check(api.GetEpDevices(api.environment, &all, &count), "list its devices");
  std::vector<ListedDevice> devices;
  for (Handle device : std::span(all, count)) {
    Handle hardware = api.EpDevice_Device(device);
    if (api.HardwareDevice_Type(hardware) != hardware_type) continue;
    devices.push_back({device, api.EpDevice_EpName(device), api.HardwareDevice_DeviceId(hardware)});
  }
  return devices;
}

void append_device(const Api& api, Handle session_options, const ListedDevice& device, const Settings& settings) {
  const auto [keys, values] = SettingLists(settings);
  api.check(api.SessionOptionsAppendExecutionProvider_V2(session_options, api.environment, &device.handle, 1,
                                                         keys.data(), values.data(), keys.size()),
            "use the device");
}

std::string describe_device(DeviceType type, int index, std::string_view provider) {
  return format("{} {} ({})", type, index, provider);
}

}  // namespace weft::onnxruntime
