# Writes the files in configs/ into a C++ source, so that the binary needs no data folder.
function(kvsize_embed_configs output)
  file(GLOB files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/configs/*.json"
       "${PROJECT_SOURCE_DIR}/configs/*.tsv")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(entries "")
  foreach(path IN LISTS files)
    get_filename_component(name "${path}" NAME)
    file(READ "${path}" text)
    string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT "${output}" @ONLY CONTENT [[
#include "core/embedded.hpp"

#include <array>

std::span<const kvsize::EmbeddedFile> kvsize::embedded_files() {
  static constexpr auto files = std::to_array<EmbeddedFile>({
@entries@  });
  return files;
}
]])
endfunction()
