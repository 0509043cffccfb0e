# Each NAME_fuzz.cpp is a libFuzzer program. Its test is a short run from the files in seeds/NAME.
file(GLOB sources CONFIGURE_DEPENDS *_fuzz.cpp)
foreach(source IN LISTS sources)
  get_filename_component(target "${source}" NAME_WE)
  string(REGEX REPLACE "_fuzz$" "" name ${target})
  add_executable(${target} "${source}")
  target_link_libraries(${target} PRIVATE kvsize kvsize_internal)
  target_link_options(${target} PRIVATE -fsanitize=fuzzer)

  # libFuzzer adds what it finds to the first folder, which must not be the one under version control.
  set(corpus "${CMAKE_CURRENT_BINARY_DIR}/corpus/${name}")
  file(MAKE_DIRECTORY "${corpus}")
  file(GLOB seeds LIST_DIRECTORIES true "seeds/${name}")
  add_test(NAME fuzz_${name} COMMAND ${target} -seed=1 -max_total_time=10 -timeout=5
           -rss_limit_mb=1024 -malloc_limit_mb=256 "${corpus}" ${seeds})
endforeach()
