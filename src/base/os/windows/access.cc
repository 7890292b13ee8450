#include "base/os/windows/access.h"

#include <aclapi.h>
#include <sddl.h>

#include <new>

namespace weft::os {
namespace {

PSID this_user() {
  alignas(TOKEN_USER) static std::byte answer[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
  [[maybe_unused]] static const BOOL is_read = [] {
    DWORD size = 0;
    return GetTokenInformation(GetCurrentProcessToken(), TokenUser, answer, sizeof answer, &size);
  }();
  return reinterpret_cast<TOKEN_USER*>(answer)->User.Sid;
}

bool is_administrator(PSID who) {
  return IsWellKnownSid(who, WinLocalSystemSid) || IsWellKnownSid(who, WinBuiltinAdministratorsSid);
}

// An elevated process makes its files in the name of the administrators, and they are then its own.
FileStatus::Owner kind_of_owner(PSID owner) {
  using enum FileStatus::Owner;
  BOOL is_member = FALSE;
  const bool is_own = EqualSid(owner, os::this_user()) ||
                      (is_administrator(owner) && CheckTokenMembership(nullptr, owner, &is_member) && is_member);
  return is_own ? this_user : (is_administrator(owner) ? administrator : another_user);
}

// All that the list allows to any but this user, the owner and administrators. What it denies is not taken off.
ACCESS_MASK rights_of_others(ACL* list, PSID owner) {
  ACCESS_MASK rights = 0;
  for (DWORD index = 0; index < list->AceCount; ++index) {
    ACCESS_ALLOWED_ACE* entry = nullptr;
    if (!GetAce(list, index, reinterpret_cast<void**>(&entry))) return GENERIC_ALL;
    if (entry->Header.AceType != ACCESS_ALLOWED_ACE_TYPE || (entry->Header.AceFlags & INHERIT_ONLY_ACE) != 0) continue;
    PSID who = &entry->SidStart;
    const bool is_trusted = EqualSid(who, this_user()) || EqualSid(who, owner) || is_administrator(who) ||
                            IsWellKnownSid(who, WinCreatorOwnerRightsSid);
    if (!is_trusted) rights |= entry->Mask;
  }
  return rights;
}

}  // namespace

void describe_access(HANDLE file, FileStatus& status) {
  PSID owner = nullptr;
  ACL* list = nullptr;
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  GetSecurityInfo(file, SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION, &owner, nullptr, &list,
                  nullptr, &descriptor);
  const Local held(descriptor);
  if (owner == nullptr || list == nullptr) return;
  constexpr ACCESS_MASK all = GENERIC_ALL | WRITE_DAC | WRITE_OWNER;
  const ACCESS_MASK rights = rights_of_others(list, owner);
  status.owner = kind_of_owner(owner);
  status.others_have_access = rights != 0;
  status.others_can_write = (rights & (all | GENERIC_WRITE | FILE_WRITE_DATA | FILE_APPEND_DATA | DELETE)) != 0;
  status.anyone_can_replace_entries = (rights & (all | FILE_DELETE_CHILD)) != 0;
}

Local private_access() {
  wchar_t* user = nullptr;
  ConvertSidToStringSidW(this_user(), &user);
  const Local held(user);
  if (user == nullptr) throw std::bad_alloc();
  // Protected from what the parent would hand down. Full access for the user and the system, to all that is below too.
  const std::wstring text = L"D:P(A;OICI;FA;;;" + std::wstring(user) + L")(A;OICI;FA;;;SY)";
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  if (!ConvertStringSecurityDescriptorToSecurityDescriptorW(text.c_str(), SDDL_REVISION_1, &descriptor, nullptr))
    throw std::bad_alloc();
  return Local(descriptor);
}

Local access_to(const std::filesystem::path& path) {
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  GetNamedSecurityInfoW(openable(path).c_str(), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, nullptr, nullptr, nullptr,
                        nullptr, &descriptor);
  return Local(descriptor);
}

}  // namespace weft::os
