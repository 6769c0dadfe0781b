// The build cache: one shared object for each combination of generated code, toolchain and Ingot build.
//
// It needs no locks. An entry appears by rename, is never changed, and stays usable once loaded even if it is evicted.
// Each ends in its own key, so a damaged entry or a clash of names is a miss.
#pragma once

#include "tools/driver/toolchain.h"

namespace ingot {

struct CacheOptions {
  std::string folder;  // Empty for no cache.
  std::uintmax_t most_bytes = std::uintmax_t{2} << 30;
};

// From $INGOT_CACHE_DIR, or else the system's place for caches, and from $INGOT_CACHE_MEGABYTES.
CacheOptions default_cache();

using SharedObject = std::shared_ptr<void>;  // A handle for os::find_symbol.

// Null on failure. Windows cannot remove a file that is loaded, so there the object keeps the `folder` that holds it.
SharedObject open_shared_object(const std::string& path, std::shared_ptr<TemporaryFolder> folder = nullptr);

// Loads the library, building it first unless the cache has it. A cache that cannot be written is passed over.
SharedObject load_shared_object(const GeneratedLibrary& library, const Toolchain& toolchain, const CacheOptions& cache);

}  // namespace ingot
