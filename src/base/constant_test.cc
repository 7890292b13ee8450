#include "base/constant.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>

#include "weft/error.h"

namespace weft {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Memory, IsAlignedAndZeroWhetherAllocatedOrMapped) {
  for (const size_t size : {0, 1, 1000, (2 << 20) - 1, 2 << 20, (2 << 20) + 1}) {
    const Memory memory(size);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(memory.data()) % Memory::alignment, 0) << size;
    EXPECT_EQ(std::string_view(memory.as<char>(), size).find_first_not_of('\0'), std::string_view::npos) << size;
    std::ranges::fill(memory.bytes(), std::byte{0xff});  // For the next block to find, if it reuses this one.
  }
}

TEST(Memory, RefusesMoreThanTheAddressSpace) {
  for (const size_t size : {size_t{1} << 60, ~size_t{0} - (1 << 20), ~size_t{0}}) {
    EXPECT_THAT([&] { Memory{size}; }, ThrowsMessage<Error>(HasSubstr("cannot allocate"))) << size;
  }
}

TEST(Constant, OwnsItsDataAndSharesItWithItsCopies) {
  std::array<float, 2> values{1, -2};
  std::optional original = Constant::copy_of({float32, {2}}, std::as_bytes(std::span(values)));
  values[1] = 0;
  const Constant copy = *original;
  const Constant bits = original->reinterpreted({uint32, {1, 2}});
  EXPECT_EQ(copy.id(), original->id());
  EXPECT_NE(bits.id(), original->id());
  original.reset();
  EXPECT_EQ(bits.bytes().data(), copy.bytes().data());
  EXPECT_EQ(copy.element(1).real(), -2);
  EXPECT_EQ(bits.element(1).integer(), 0xc0000000);
}

TEST(Constant, RefusesDataOfAnotherLength) {
  const auto make = [] { return Constant({float32, {2}}, Memory(7)); };
  EXPECT_THAT(make, ThrowsMessage<Error>("the data has 7 bytes, but float32[2] takes 8"));
}

TEST(ConstantCache, AnEntryIsMadeOnceAndLivesWhileALeaseHoldsIt) {
  ConstantCache cache;
  auto token = std::make_shared<int>();
  const auto make = [&] { return token; };
  std::optional<ConstantCache::Lease> first(cache);
  std::optional<ConstantCache::Lease> second(cache);
  const auto* entry = &first->get("w", make);
  EXPECT_EQ(&second->get("w", make), entry);
  EXPECT_EQ(cache.misses(), 1);

  first.reset();
  EXPECT_EQ(token.use_count(), 2);
  second.reset();
  EXPECT_EQ(token.use_count(), 1);
  ConstantCache::Lease(cache).get("w", make);
  EXPECT_EQ(cache.misses(), 2);
}

TEST(ConstantCache, KeepsHeldEntriesWhileOthersComeAndGo) {
  ConstantCache cache;
  ConstantCache::Lease lease(cache);
  lease.get("kept", [] { return -1; });
  for (int key = 0; key < 500; ++key) {
    EXPECT_EQ(ConstantCache::Lease(cache).get(std::to_string(key), [&] { return key; }), key);
  }
  EXPECT_EQ(lease.get("kept", [] { return 0; }), -1);
}

TEST(ConstantCache, AFailureLeavesNoEntry) {
  ConstantCache cache;
  ConstantCache::Lease lease(cache);
  EXPECT_THROW(lease.get("w", []() -> int { throw Error(ErrorKind::out_of_memory, ""); }), Error);
  EXPECT_EQ(lease.get("w", [] { return 7; }), 7);
}

}  // namespace
}  // namespace weft
