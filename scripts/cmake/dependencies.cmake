# Takes each library from the system, and downloads a pinned release only where it is absent.
include(FetchContent)

macro(kvsize_require package least_version target url sha256)
  if(NOT TARGET ${target})
    find_package(${package} ${least_version} QUIET)
  endif()
  if(NOT TARGET ${target})
    message(STATUS "${package} is not installed; fetching ${url}")
    FetchContent_Declare(${package} URL ${url} URL_HASH SHA256=${sha256} SYSTEM)
    FetchContent_MakeAvailable(${package})
  endif()
endmacro()

set(FMT_INSTALL OFF)
kvsize_require(fmt 9 fmt::fmt-header-only
  https://github.com/fmtlib/fmt/archive/refs/tags/10.2.1.tar.gz
  1250e4cc58bf06ee631567523f48848dc4596133e163f02615c97f78bab6c811)
kvsize_require(nlohmann_json 3.11 nlohmann_json::nlohmann_json
  https://github.com/nlohmann/json/releases/download/v3.11.3/json.tar.xz
  d6c65aca6b1ed68e7a182f4757257b107ae403032760ed6ef121c9d55e81757d)

if(KVSIZE_BUILD_CLI)
  kvsize_require(CLI11 2.1 CLI11::CLI11
    https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.4.2.tar.gz
    f2d893a65c3b1324c50d4e682c0cdc021dd0477ae2c048544f39eed6654b699a)
endif()

if(KVSIZE_BUILD_TESTS)
  # No version is asked for, because Catch2 3 does not accept a request for 2.
  kvsize_require(Catch2 "" Catch2::Catch2
    https://github.com/catchorg/Catch2/archive/refs/tags/v3.7.1.tar.gz
    c991b247a1a0d7bb9c39aa35faf0fe9e19764213f28ffba3109388e62ee0269c)
endif()

find_package(Threads REQUIRED)
